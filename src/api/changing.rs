//! The one way to change a run. Typing, a table's row, a card and a chart's point all come here with their keys.

use std::sync::Arc;

use super::aside::Occasion;
use super::run::Run;
use super::run_file::RunFile;
use crate::common::choice::Choice;
use crate::common::json::Json;
use crate::common::repair::Repair;
use crate::estimator::gpu::Gpu;
use crate::estimator::plan::layouts::layout_keys;
use crate::estimator::scenario::{Given, Key, Mode, Trainer};

impl Run {
    /// Null takes a key away. A key that only went with an old value goes too, or is put aside until that returns.
    pub(crate) fn changed(&self, changes: &[(Key, Json)]) -> Self {
        let mut run = self.clone();
        let mode = mode_after(changes, &run);
        mode.into_iter().for_each(|mode| run.enter(mode));
        for (key, value) in changes {
            run.leave_for(*key, value);
        }
        let outdated: Vec<Key> = changes.iter().flat_map(|(key, value)| run.outdated_by(*key, value)).collect();
        for key in outdated.into_iter().filter(|key| changes.iter().all(|(changed, _)| changed != key)) {
            run.set(key, Json::Null);
        }
        changes.iter().for_each(|(key, value)| run.set(*key, value.clone()));
        if let Some(mode) = mode.filter(|&mode| mode != run.gather().mode()) {
            run.set(Key::Mode, mode.name().into());
        }
        run
    }

    /// A key is kept only where it says something that the files do not.
    fn set(&mut self, key: Key, value: Json) {
        let of_files = || {
            let gathered = self.without(key).gather();
            let is_asked = gathered.missing.iter().any(|question| question.key == key);
            gathered.json.get(key.name()).filter(|_| !is_asked).cloned()
        };
        let is_said = if self.files.is_empty() { Json::Null } else { of_files().into() } == value;
        let is_its_mode =
            key == Key::Mode && !self.files.is_empty() && value == self.without(key).gather().mode().name().into();
        if is_said || is_its_mode { self.keys.remove(key.name()) } else { self.keys.set(key.name(), value) }
    }

    fn enter(&mut self, mode: Mode) {
        let gathered = self.gather();
        if gathered.mode() == mode {
            return;
        }
        let gpus = gathered
            .reading
            .as_ref()
            .ok()
            .map(|reading| reading.scenario.gpus.unwrap_or(reading.scenario.world_size()));
        self.aside.put(&Occasion::Mode(gathered.mode()), &mut self.keys);
        if !self.aside.take(&Occasion::Mode(mode), &mut self.keys) {
            // As most people first run this mode, on the GPUs that they have.
            let trainer = if mode == Mode::Prefill { Trainer::Vllm } else { Trainer::Transformers };
            self.set(Key::Trainer, trainer.name().into());
            self.set(Key::Gpus, gpus.filter(|&gpus| gpus > 1.0).into());
        }
    }

    /// Puts aside the keys of the GPU or the adapters that a change leaves, and takes up those that it returns to.
    fn leave_for(&mut self, key: Key, value: &Json) {
        match (key, value) {
            (Key::Gpu, Json::Text(name)) => {
                let now = self.gather().json.get(key.name()).map_or(Ok(Gpu::default()), Gpu::read);
                let [from, to] = [now.ok(), Gpu::preset(name)].map(|gpu| gpu.map(|gpu| Occasion::Gpu(gpu.name)));
                if let Some((from, to)) = from.zip(to).filter(|(from, to)| from != to) {
                    self.list_price();
                    self.aside.put(&from, &mut self.keys);
                    self.aside.take(&to, &mut self.keys);
                }
            }
            (Key::LoraRank, Json::Null) if self.keys.get(key.name()).is_some() => {
                self.aside.put(&Occasion::Adapters, &mut self.keys)
            }
            (Key::LoraRank, Json::Null) => {}
            (Key::LoraRank, _) => _ = self.aside.take(&Occasion::Adapters, &mut self.keys),
            _ => {}
        }
    }

    /// Moves the price of the run's own GPU into the list of prices, if that GPU is a preset.
    pub(crate) fn list_price(&mut self) {
        let Some(price) = self.keys.get(Key::PricePerGpuHour.name()).cloned() else { return };
        let gpu = self.gather().json.get(Key::Gpu.name()).map_or(Ok(Gpu::default()), Gpu::read);
        if let Some(preset) = gpu.ok().and_then(|gpu| Gpu::preset(&gpu.name)) {
            self.keys.remove(Key::PricePerGpuHour.name());
            self.keys.set(Key::GpuPrices.name(), self.prices_with(&preset.name, price));
        }
    }

    /// The list of prices as an object, with this preset's price set. Null takes the price away.
    pub(crate) fn prices_with(&self, preset: &str, price: Json) -> Json {
        let given = self.keys.get(Key::GpuPrices.name()).cloned().unwrap_or_default();
        let listed = if given.is_object() { given } else { Given::of(&self.keys).spelling(Key::GpuPrices) };
        let is_other = |(name, _): &&(String, Json)| Gpu::preset(name).is_none_or(|gpu| gpu.name != preset);
        let mut prices: Vec<(String, Json)> = listed.members().iter().filter(is_other).cloned().collect();
        prices.extend((price != Json::Null).then(|| (preset.into(), price)));
        if prices.is_empty() { Json::Null } else { Json::Object(prices) }
    }

    /// The keys that were set for a key's old value, and would garble its new one.
    fn outdated_by(&self, key: Key, value: &Json) -> Vec<Key> {
        let has_runs_of_layers = matches!(self.keys.get(Key::Policy.name()), Some(Json::Array(_)));
        match key {
            Key::Policy => vec![Key::EveryNLayers],
            Key::Model if value.is_object() => Vec::new(),
            Key::Model if has_runs_of_layers => vec![Key::TreatAs, Key::Policy],
            Key::Model => vec![Key::TreatAs],
            Key::Trainer => vec![Key::Stack],
            // Data parallel is what the other sizes leave of the GPUs.
            Key::Gpus if self.keys.get(Key::DataParallel.name()).is_some() => vec![Key::DataParallel],
            Key::DataParallel if self.has_trainers_file() && self.keys.get(Key::Gpus.name()).is_some() => {
                vec![Key::Gpus]
            }
            Key::GlobalBatchTokens if *value != Json::Null => vec![Key::GradientAccumulation],
            _ => Vec::new(),
        }
    }

    /// The rank that the adapters last had, or that the files give them.
    pub(crate) fn earlier_lora_rank(&self) -> Option<Json> {
        let put_aside = self.aside.get(&Occasion::Adapters).and_then(|keys| keys.get(Key::LoraRank.name()));
        put_aside.cloned().or_else(|| self.without(Key::LoraRank).gather().json.get(Key::LoraRank.name()).cloned())
    }

    /// It takes the place of a file of its kind. Being the later word, it also takes the place of the keys that it sets.
    pub(crate) fn with_file(&self, file: RunFile) -> Self {
        let mut run = self.clone();
        run.files.retain(|known| !known.is_of_kind(&file));
        let stated: Vec<Key> = match &file {
            RunFile::Trainer(_) => {
                let alone = Self { files: vec![Arc::new(file.clone())], ..Self::default() }.gather().settings;
                let tells_gpus = alone.iter().any(|setting| setting.key == Key::DataParallel);
                let stated = alone.into_iter().filter(|setting| setting.origin.is_some()).map(|setting| setting.key);
                let stated = stated.chain(tells_gpus.then_some(Key::Gpus));
                // Sizes that were set for the form's own layout would contradict the files'.
                let sizes = layout_keys(false).into_iter().filter(|_| !self.has_trainers_file());
                stated.chain(sizes).chain([Key::Trainer, Key::Stack, Key::Mode]).collect()
            }
            RunFile::Config { .. } => {
                self.outdated_by(Key::Model, &Json::Null).into_iter().chain([Key::Model]).collect()
            }
            RunFile::Error { error, .. } => {
                let gpu = self.keys.get(Key::Gpu.name()).and_then(|gpu| Gpu::read(gpu).ok());
                Vec::from_iter(gpu.filter(|gpu| !error.could_be_on(gpu)).map(|_| Key::Gpu))
            }
            RunFile::Quantisation { .. } | RunFile::Measured { .. } | RunFile::Mentions { .. } => Vec::new(),
        };
        stated.iter().for_each(|key| run.keys.remove(key.name()));
        run.files.push(Arc::new(file));
        run
    }

    /// Whether a key waits for the return of what it was set for.
    pub(crate) fn has_aside(&self, key: Key) -> bool {
        self.aside.0.members().iter().any(|(_, keys)| keys.get(key.name()).is_some())
    }

    /// Puts aside the keys of the mode that the run is not in. `keys` must have `mode`.
    pub(crate) fn with_other_mode(mut self, keys: &Json) -> Self {
        if let Some(mode) = keys.get(Key::Mode.name()).and_then(Json::as_text).and_then(Mode::spelt) {
            self.aside.put(&Occasion::Mode(mode), &mut keys.clone());
        }
        self
    }

    /// A repair is to the scenario that the files and the keys add up to, and whatever it changes there becomes a key.
    pub(crate) fn repaired(&self, repair: &Repair) -> Self {
        let (mut run, before) = (self.clone(), self.gather().json);
        if self.files.is_empty() {
            repair.apply(&mut run.keys);
            return run;
        }
        let mut after = before.clone();
        repair.apply(&mut after);
        for (name, _) in
            before.members().iter().chain(after.members()).filter(|(name, _)| before.get(name) != after.get(name))
        {
            match Key::named(name) {
                Some(key) => run.set(key, after.get(name).cloned().into()),
                None => run.keys.remove(name),
            }
        }
        run
    }

    /// Removes the error. If the GPU came from the error, it becomes a key, so that the run stays on that GPU.
    pub(crate) fn without_error(&self) -> Self {
        let mut run = self.clone();
        run.files.retain(|file| !matches!(**file, RunFile::Error { .. } | RunFile::Mentions { .. }));
        match self.implied_gpu().filter(|_| self.file_giving(Key::Gpu).is_some()) {
            Some(gpu) => run.with(Key::Gpu, gpu.spelling()),
            None => run,
        }
    }
}

/// The mode that some changes ask for. A new trainer stays in the mode if it has it, and else brings its own.
fn mode_after(changes: &[(Key, Json)], run: &Run) -> Option<Mode> {
    let text = |wanted: Key| changes.iter().find(|(key, _)| *key == wanted).and_then(|(_, value)| value.as_text());
    text(Key::Mode).and_then(Mode::spelt).or_else(|| {
        let modes = Trainer::spelt(text(Key::Trainer)?)?.framework().modes;
        Some(run.gather().mode()).filter(|now| modes.contains(now)).or(Some(modes[0]))
    })
}
