//! The inputs that are no scenario key, but people's own terms for several: the mode, the number of GPUs, the method.

use super::{Draft, Explored};
use crate::common::choice::{Choice, choices};
use crate::common::json::Json;
use crate::estimator::reading;
use crate::estimator::scenario::{Changes, Key, Mode, Trainer, WeightType};

choices! {
    pub enum Method {
        Full = "full",
        Lora = "lora",
        Qlora = "qlora",
    }
}

/// The rank that most trainers' examples start from.
const LORA_RANK: u32 = 16;

/// What a run keeps when it changes mode. All else is how one mode is run.
const OF_EITHER_MODE: [Key; 8] = [
    Key::Model,
    Key::SequenceLength,
    Key::MicroBatch,
    Key::Gpu,
    Key::ReserveGib,
    Key::Utilisation,
    Key::AttentionFlops,
    Key::TreatAs,
];

const LAYOUT: [Key; 4] = [Key::DataParallel, Key::TensorParallel, Key::ContextParallel, Key::PipelineParallel];

impl Method {
    pub fn title(self) -> &'static str {
        match self {
            Self::Full => "Full",
            Self::Lora => "LoRA",
            Self::Qlora => "QLoRA",
        }
    }
}

impl Explored {
    pub fn mode(&self) -> Mode {
        Mode::spelt(&self.value(Key::Mode).plain()).unwrap_or(Mode::Training)
    }

    pub fn method(&self) -> Method {
        // LoRA on a checkpoint as it is published is no choice to quantise, unless that is QLoRA's own type.
        let published = self.given.model.as_ref().and_then(|model| model.checkpoint.weight_type);
        let is_chosen = |own: &WeightType| *own == WeightType::Nf4 || Some(*own) != published;
        match (self.json.get(Key::LoraRank.name()), self.given.weight_dtype.flatten().filter(is_chosen)) {
            (None, _) => Method::Full,
            (Some(_), None) => Method::Lora,
            (Some(_), Some(_)) => Method::Qlora,
        }
    }

    /// The parallel size that takes up a change in the number of GPUs.
    pub fn gpus_key(&self) -> Key {
        match self.mode() {
            Mode::Training => Key::DataParallel,
            Mode::Prefill => Key::TensorParallel,
        }
    }

    /// The GPUs that the other parallel sizes ask for.
    fn gpus_in_a_group(&self) -> f64 {
        LAYOUT.into_iter().filter(|&key| key != self.gpus_key()).filter_map(|key| self.value(key).as_f64()).product()
    }

    /// A number, or what was typed in place of one.
    pub fn gpus(&self) -> Json {
        let size = self.value(self.gpus_key());
        match &self.run {
            Ok(run) => run.scenario.gpus().into(),
            Err(_) => size.as_f64().map_or(size, |size| (size * self.gpus_in_a_group()).into()),
        }
    }

    fn changes_for_gpus(&self, typed: Json) -> Changes {
        let typed = if typed == Json::Null { 1u32.into() } else { typed };
        let Some(gpus) = typed.as_f64().filter(|&gpus| gpus >= 1.0 && gpus.fract() == 0.0) else {
            return vec![(self.gpus_key(), typed)];
        };
        let mut changes = Changes::new();
        let groups = gpus / self.gpus_in_a_group();
        let size = if groups.fract() == 0.0 { groups } else { gpus };
        if groups.fract() != 0.0 {
            // The rest of the layout does not divide so many GPUs.
            let others = LAYOUT.into_iter().chain([Key::VirtualStages, Key::SequenceParallel]);
            changes.extend(others.filter(|&key| key != self.gpus_key()).map(|key| (key, Json::Null)));
        }
        if self.given.expert_parallel.is_some_and(|experts| size % experts != 0.0) {
            changes.push((Key::ExpertParallel, Json::Null));
        }
        changes.push((self.gpus_key(), size.into()));
        changes.extend(self.sharding_for(gpus));
        changes
    }

    /// People who add GPUs to a run mean to shard it over them, and one GPU has nothing to shard over.
    fn sharding_for(&self, gpus: f64) -> Option<(Key, Json)> {
        let scenario = &self.run.as_ref().ok().filter(|run| run.scenario.mode == Mode::Training)?.scenario;
        let (was_one, is_one) = (scenario.gpus() == 1.0, gpus == 1.0);
        if was_one && !is_one && scenario.zero_stage == 0 {
            // Megatron-LM's distributed optimizer is stage 1.
            let stage: u32 = if Trainer::of(scenario) == Trainer::Megatron { 1 } else { 3 };
            return Some((Key::ZeroStage, stage.into()));
        }
        (is_one && !was_one && !scenario.has_optimizer_on_host()).then_some((Key::ZeroStage, Json::Null))
    }
}

impl Draft {
    pub fn set_gpus(&mut self, typed: Json) {
        self.change_scenario(&self.explored().changes_for_gpus(typed));
    }

    pub fn set_method(&mut self, method: Method) {
        const ADAPTERS: [Key; 3] = [Key::LoraRank, Key::LoraTargets, Key::LoraDropout];
        const QUANTISATION: [Key; 4] = [Key::WeightDtype, Key::KbitUpcast, Key::DoubleQuant, Key::QuantiseExperts];
        let explored = self.explored();
        if explored.method() != Method::Full {
            self.adapters = ADAPTERS
                .into_iter()
                .filter(|&key| explored.is_set(key))
                .map(|key| (key, explored.value(key)))
                .collect();
        }
        let adapters = [vec![(Key::LoraRank, LORA_RANK.into())], self.adapters.clone()].concat();
        let removed = |keys: &[Key]| keys.iter().map(|&key| (key, Json::Null)).collect::<Changes>();
        self.change_scenario(&match method {
            Method::Full => [removed(&ADAPTERS), removed(&QUANTISATION)].concat(),
            Method::Lora => [adapters, removed(&QUANTISATION)].concat(),
            Method::Qlora => [adapters, vec![(Key::WeightDtype, WeightType::Nf4.name().into())]].concat(),
        });
    }

    /// Sets this mode's keys aside, and takes up the other's where they were left.
    pub fn set_mode(&mut self, mode: Mode) {
        let explored = self.explored();
        if explored.mode() == mode {
            return;
        }
        let stays = |(name, _): &(String, Json)| Key::named(name).is_none_or(|key| OF_EITHER_MODE.contains(&key));
        let (shared, own): (Vec<_>, Vec<_>) = self.own_scenario().members().iter().cloned().partition(stays);
        let mut own = Json::Object(own);
        own.set(Key::Mode.name(), explored.mode().name().into());
        let is_wanted = |keys: &Json| keys.get(Key::Mode.name()) == Some(&mode.name().into());
        let with = |keys: &Json| Json::Object([&shared[..], keys.members()].concat());
        let scenario = match self.other_mode.replace(own).filter(is_wanted) {
            Some(keys) => with(&keys),
            None => {
                let [spread, alone] = [explored.gpus(), 1u32.into()].map(|gpus| with(&first_keys(mode, gpus)));
                if reading::read(&spread).is_ok() { spread } else { alone }
            }
        };
        self.set_scenario(scenario);
    }

    /// A trainer that has only the other mode brings that mode with it.
    pub fn set_trainer(&mut self, name: Json) {
        let modes = name.as_text().and_then(Trainer::spelt).map_or(Mode::ALL, |trainer| trainer.framework().modes);
        if !modes.contains(&self.explored().mode()) {
            self.set_mode(modes[0]);
        }
        let mode = self.explored().mode().name().into();
        self.change_scenario(&[(Key::Trainer, name), (Key::Mode, mode), (Key::Stack, Json::Null)]);
    }
}

/// How most people first run a mode on so many GPUs.
fn first_keys(mode: Mode, gpus: Json) -> Json {
    let is_sharded = gpus.as_f64().is_some_and(|gpus| gpus > 1.0);
    let keys = match mode {
        Mode::Training => {
            let stage = (Key::ZeroStage, if is_sharded { 3u32 } else { 0 }.into());
            vec![(Key::Trainer, Trainer::Transformers.name().into()), (Key::DataParallel, gpus), stage]
        }
        Mode::Prefill => vec![(Key::Trainer, Trainer::Vllm.name().into()), (Key::TensorParallel, gpus)],
    };
    Json::object([(Key::Mode, mode.name().into())].into_iter().chain(keys).map(|(key, value)| (key.name(), value)))
}
