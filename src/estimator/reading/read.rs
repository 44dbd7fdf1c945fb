use super::defaults::with_trainers_defaults;
use super::{layout, notes, unknown_keys};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::print::count;
use crate::common::spelling::alike;
use crate::estimator::cost;
use crate::estimator::scenario::{Given, Key, LoraTargets, Mode, Policies, Scenario, Stack, Trainer};

#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub scenario: Scenario,
    pub given: Given,
    /// What was interpreted on the way.
    pub interpreted: Vec<String>,
}

impl Reading {
    /// What was assumed, or has no effect.
    pub fn notes(&self) -> Vec<String> {
        self.notes_on(&self.scenario)
    }

    /// The notes for a plan that is made from this input. A key with no effect in the input may have one in the plan.
    pub fn notes_on(&self, plan: &Scenario) -> Vec<String> {
        let defaults =
            [notes::checkpoint_weights(&self.given, plan), notes::defaults_taken(&self.given, &self.scenario, plan)];
        let defaults = Vec::from_iter(defaults.into_iter().flatten());
        [&plan.model.notes[..], &self.interpreted, &defaults, &notes::without_effect(&self.given, plan)].concat()
    }

    /// `scenario`, which was made from this input, with the keys that have an effect only in `trainer`.
    pub fn for_trainer(&self, scenario: &Scenario, trainer: Option<Trainer>) -> Scenario {
        let is_server = trainer.is_some_and(|trainer| trainer.framework().stack == Stack::Vllm);
        let own = Given { trainer, ..self.given.clone() };
        let own = if is_server { with_trainers_defaults(own) } else { Given::default() };
        let (share, cache, sequences) = (own.gpu_memory_utilization, own.kv_cache_gib, own.max_num_seqs);
        scenario.changed(|s| {
            s.gpu_memory_utilization = share.unwrap_or(s.gpu_memory_utilization);
            s.kv_cache_gib = cache.unwrap_or(s.kv_cache_gib);
            s.max_num_seqs = sequences.unwrap_or(s.max_num_seqs);
        })
    }

    /// The same input with these keys too, or None if its layout then does not divide the run.
    pub fn with(&self, keys: Given) -> Option<Self> {
        let given = keys.or(self.given.clone());
        let scenario = decided(given.clone()).filter(layout::layout_divides)?;
        Some(Self { scenario, given, interpreted: self.interpreted.clone() })
    }

    /// A checkpointing policy was given, though prefill has no backward pass for it to act on.
    pub fn has_policy_in_prefill(&self) -> bool {
        notes::has_policy_in_prefill(&self.given, &self.scenario)
    }
}

pub fn read(json: &Json) -> Result<Reading, Vec<Problem>> {
    if !json.is_object() {
        return Err(vec![Problem { code: Code::NotAnObject, ..Problem::wrong_type("A scenario", "an object", json) }]);
    }
    let mut problems = unknown_keys::problems(json);
    problems.extend(missing_keys(json).chain(Problem::repeated_key(json)));
    let mut given = Given::read(json, &mut problems);
    if json.get(Key::WeightDtype.name()).is_some_and(|name| alike(&name.plain(), "auto")) {
        given.weight_dtype = None;
    }
    problems.extend(runs_too_long(&given));
    let Some(scenario) = decided(given.clone()).filter(|_| problems.is_empty()) else { return Err(problems) };
    problems.extend(layout::problems(&scenario));
    problems.extend(wrong_mode(&scenario).or_else(|| nothing_adapted(&scenario)));
    if !problems.is_empty() {
        return Err(problems);
    }
    Ok(Reading { scenario, interpreted: notes::spellings(json, &given), given })
}

/// The scenario with every default filled in, or None if a required key is absent. The layout is not checked.
pub fn decided(given: Given) -> Option<Scenario> {
    with_effect(with_trainers_defaults(given)).with_defaults().map(as_it_runs)
}

fn missing_keys(json: &Json) -> impl Iterator<Item = Problem> {
    Key::ALL.iter().filter(|key| key.is_required() && json.get(key.name()).is_none()).map(|key| {
        let (name, example) = (key.name(), if *key == Key::Model { "llama-3.1-8b" } else { "32k" });
        Problem::new(Code::MissingKey, name, format!("The scenario has no {name}. Give one, such as {example}."))
    })
}

fn runs_too_long(given: &Given) -> Option<Problem> {
    let Some(Policies::Runs(runs)) = &given.policy else { return None };
    let (total, layers) = (runs.iter().map(|run| run.1).sum(), given.model.as_ref()?.architecture.layers.len());
    let message = format!(
        "The runs in policy cover {} layers, but the model has {layers}. Shorten them to {layers}.",
        count(total)
    );
    (total > layers as f64).then(|| Problem::new(Code::OutOfRange, Key::Policy.name(), message))
}

/// Drops the keys that have nothing to act on, so that they take their defaults. `notes` names each one.
fn with_effect(mut given: Given) -> Given {
    let mode = given.mode.unwrap_or(Mode::Training);
    given.images = given.images.map(|images| images.filter(|&count| count > 0.0));
    let has_lora = given.lora_rank.flatten().is_some();
    for &key in Key::ALL {
        if !key.scope().includes(mode) || !given.meets(key.scope()) {
            given.remove(key);
        }
    }
    if mode == Mode::Training && !has_lora {
        given.weight_dtype = None;
    }
    if given.weight_dtype.flatten().is_none() {
        given.kbit_upcast = None;
    }
    if given.model.as_ref().is_some_and(|model| !model.architecture.layers.has_experts()) {
        given.expert_parallel = None;
    }
    if given.stack != Some(Stack::Vllm) {
        (given.gpu_memory_utilization, given.kv_cache_gib, given.max_num_seqs) = (None, None, None);
    }
    given
}

fn as_it_runs(scenario: Scenario) -> Scenario {
    let mut scenario = scenario.with_policies(&scenario.policies());
    if scenario.stack == Stack::Vllm {
        // It loads the weights in the type that it computes in.
        scenario.precision = scenario.precision.plain();
    }
    if scenario.images.is_some() && scenario.vision().is_none() {
        scenario.not_counted.get_or_insert_with(|| "the work of this model's vision tower on the images".into());
    }
    scenario
}

/// PEFT refuses a list of modules of which the model has none.
fn nothing_adapted(scenario: &Scenario) -> Option<Problem> {
    let is_listed = scenario.lora_rank.is_some() && matches!(scenario.lora_targets, LoraTargets::Listed(_));
    (is_listed && !cost::has_adapters(scenario)).then(|| {
        let message = format!("lora_targets is {}, and this model has no such module.", scenario.lora_targets);
        let problem = Problem::new(Code::UnknownValue, Key::LoraTargets.name(), message);
        problem.or_set(LoraTargets::Attention.to_json()).or_set(LoraTargets::AllLinear.to_json())
    })
}

fn wrong_mode(scenario: &Scenario) -> Option<Problem> {
    let Scenario { trainer, stack, mode, .. } = *scenario;
    if !trainer.framework().modes.contains(&mode) {
        let message = format!("trainer {trainer} is for {}, and mode is {mode}.", trainer.framework().modes[0]);
        let problem = Problem::new(Code::WrongMode, Key::Trainer.name(), message);
        let nearest = if mode == Mode::Prefill { Trainer::Vllm } else { Trainer::Transformers };
        return Some(problem.or_set(Trainer::Loop.name().into()).or_set(nearest.name().into()));
    }
    let (purpose, nearest) = match (stack, mode) {
        (Stack::Megatron, Mode::Prefill) => (Mode::Training, Stack::Vllm),
        (Stack::Vllm, Mode::Training) => (Mode::Prefill, Stack::Megatron),
        _ => return None,
    };
    let message = format!("stack {stack} is for {purpose}, and mode is {mode}. Use transformers or {nearest}.");
    let problem = Problem::new(Code::WrongMode, Key::Stack.name(), message);
    Some(problem.or_set(Stack::Transformers.name().into()).or_set(nearest.name().into()))
}
