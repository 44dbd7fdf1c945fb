//! From JSON to a `Scenario`, or every problem.

use std::sync::Arc;

use super::keys::{self, KEYS, Key, Kind};
use super::*;
use crate::json::Json;
use crate::model;
use crate::problem::{Fix, Problem};
use crate::quantity::{MAX_TOKENS, parse_tokens, print};
use crate::words::{nearest, quoted};

#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub scenario: Scenario,
    /// What a real run might reject.
    pub warnings: Vec<String>,
    /// What was assumed, or had no effect.
    pub notes: Vec<String>,
}

/// Each key's checked value as a number: a choice is its index, a switch 0 or 1.
struct Values([Option<f64>; KEYS.len()]);

impl Values {
    fn optional(&self, name: &str) -> Option<f64> {
        self.0[KEYS.iter().position(|key| key.name == name)?]
    }

    fn number(&self, name: &str) -> f64 {
        self.optional(name).unwrap_or(1.0)
    }

    fn on(&self, name: &str) -> bool {
        self.optional(name) == Some(1.0)
    }

    fn choice<T: Copy>(&self, name: &str, all: &[T]) -> T {
        all[self.optional(name).unwrap_or(0.0) as usize]
    }
}

pub fn read(json: &Json) -> Result<Reading, Vec<Problem>> {
    if !json.is_object() {
        return Err(vec![Problem { code: "not-an-object", ..Problem::wrong_type("A scenario", "an object", json) }]);
    }
    let mut problems = key_problems(json);
    let (values, idle) = read_values(json, &mut problems);
    let treat_as = values.optional("treat_as").map(|index| model::FAMILY_NAMES[index as usize]);
    let model =
        json.get("model").and_then(|model| model::read(model, treat_as).map_err(|all| problems.extend(all)).ok());
    let gpu = Gpu::read(json.get("gpu").unwrap_or(&model::gpu::DEFAULT.into())).map_err(|p| problems.push(p)).ok();
    let runs = json.get("policy").map_or(Ok(Runs::All(Policy::None)), read_runs).map_err(|p| problems.push(p)).ok();
    let (Some(model), Some(gpu), Some(runs), true) = (model, gpu, runs, problems.is_empty()) else {
        return Err(problems);
    };
    let policies = runs.per_layer(model.layers.len(), values.number("every_n_layers") as usize).map_err(|p| vec![p])?;
    let scenario = assemble(&values, model, gpu, policies, treat_as);
    problems.extend(layout::problems(&scenario));
    problems.extend(stack_problem(&scenario));
    if !problems.is_empty() {
        return Err(problems);
    }
    let (warnings, notes) = (remarks::warnings(&scenario), remarks::notes(&scenario, json, &idle));
    Ok(Reading { scenario, warnings, notes })
}

fn key_problems(json: &Json) -> Vec<Problem> {
    let names = KEYS.each_ref().map(|key| key.name);
    let unknown = json.members().iter().filter(|(name, _)| keys::find(name).is_none()).take(20).map(|(name, _)| {
        let closest = nearest(name, &names).map_or("", |(closest, _)| closest);
        let message = format!("{} is not a scenario key. The nearest is {closest}.", quoted(name));
        let problem = Problem::new("unknown-key", name, message);
        let problem = if json.member(closest).is_none() {
            problem.with(Fix::Rename(name.clone(), closest.into()))
        } else {
            problem
        };
        problem.with(Fix::Remove(name.clone()))
    });
    let missing = ["model", "sequence_length"].into_iter().filter(|name| json.get(name).is_none()).map(|name| {
        let example = if name == "model" { "llama-3.1-8b" } else { "32k" };
        Problem::new("missing-key", name, format!("The scenario has no {name}. Give one, such as {example}."))
    });
    let repeated = json
        .repeated_key()
        .map(|path| Problem::new("duplicate-key", &path, format!("The key {} stands twice. Keep one.", quoted(&path))));
    unknown.chain(missing).chain(repeated).collect()
}

/// The values, and the keys of the other mode that were set to no effect.
fn read_values(json: &Json, problems: &mut Vec<Problem>) -> (Values, Vec<&'static str>) {
    let prefill = json.get("mode").and_then(Json::as_text) == Some(Mode::Prefill.name());
    let mode = if prefill { Mode::Prefill } else { Mode::Training };
    let mut idle = Vec::new();
    let values = KEYS.each_ref().map(|key| {
        let default = key.default_value();
        let Some(given) = json.get(key.name) else { return default };
        // A cache type named after the precision is the default, spelt out.
        let precision = json.get("precision").map_or("bf16".into(), Json::plain);
        if key.name.ends_with("_dtype") && precision.split('-').next() == given.as_text() {
            return default;
        }
        match key.value_of(given) {
            Ok(value) if key.applies_in(mode) => value,
            Ok(value) => {
                idle.extend((value != default).then_some(key.name));
                default
            }
            Err(problem) => {
                problems.push(problem);
                default
            }
        }
    });
    (Values(values), idle)
}

impl Key {
    fn default_value(&self) -> Option<f64> {
        match self.kind {
            _ if self.default.is_empty() => None,
            Kind::Choice(_) | Kind::Switch => Some(0.0),
            _ => crate::quantity::nearest_f64(self.default),
        }
    }

    /// `None` for the kinds that have readers of their own.
    fn value_of(&self, given: &Json) -> Result<Option<f64>, Problem> {
        let in_range = |value: Option<f64>, least: f64, most: f64, whole: bool| {
            value.filter(|value| (least..=most).contains(value) && !(whole && value.fract() != 0.0)).ok_or_else(|| {
                let code = if value.is_some() { "out-of-range" } else { "wrong-type" };
                let problem = Problem { code, ..Problem::wrong_type(self.name, &self.expects(), given) };
                match given.as_text().map(Json::typed) {
                    Some(number @ Json::Number(_)) if value.is_none() => {
                        Problem { message: problem.message + " Write it without quotes.", ..problem }.or_set(number)
                    }
                    _ => problem,
                }
            })
        };
        Ok(Some(match (self.kind, given) {
            (Kind::Model | Kind::Gpu | Kind::Policy, _) => return Ok(None),
            (Kind::Tokens, Json::Text(text)) => in_range(parse_tokens(text), 1.0, MAX_TOKENS.into(), true)?,
            (Kind::Tokens, _) => in_range(given.as_f64(), 1.0, MAX_TOKENS.into(), true)?,
            (Kind::Whole(least, most), _) => in_range(given.as_f64(), least.into(), most.into(), true)?,
            (Kind::Number(least, most), _) => in_range(given.as_f64(), least, most, false)?,
            (Kind::Switch, Json::Bool(on)) => f64::from(u8::from(*on)),
            (Kind::Switch, _) => return Err(Problem::wrong_type(self.name, &self.expects(), given)),
            (Kind::Choice(names), _) => choose(self.name, given, names)? as f64,
        }))
    }

    pub fn expects(&self) -> String {
        match self.kind {
            Kind::Model => "a preset's name, or the object in a config.json".into(),
            Kind::Gpu => "a preset's name, or an object with vram_gib, tflops and bandwidth_gb_per_s".into(),
            Kind::Policy => format!("{}; or runs of layers", Policy::NAMES.join(", ")),
            Kind::Tokens => format!(
                "a whole number of tokens from 1 to {} (2^27), or like 32k or 1M",
                print::count(MAX_TOKENS.into())
            ),
            Kind::Whole(least, most) => format!("a whole number from {least} to {}", print::count(most.into())),
            Kind::Number(least, most) if most > 1.0 => format!("a number from {least} to {most:e}"),
            Kind::Number(least, most) => format!("a number from {least} to {most}"),
            Kind::Choice(names) => names.join(", "),
            Kind::Switch => "true or false".into(),
        }
    }
}

fn choose(field: &str, given: &Json, names: &[&str]) -> Result<usize, Problem> {
    names
        .iter()
        .position(|name| given.as_text() == Some(name))
        .ok_or_else(|| Problem::not_a_choice(field, given, names))
}

enum Runs {
    All(Policy),
    Listed(Vec<(Policy, f64)>),
}

fn read_runs(given: &Json) -> Result<Runs, Problem> {
    let policy = |name: &Json| match name.as_text() {
        Some("selective") => {
            let message = "policy \"selective\" has two meanings: core-attention in Megatron-LM, and keep-attention in \
                           Axolotl. Name one.";
            Err(Problem::new("unknown-value", "policy", message.into()))
        }
        _ => choose("policy", name, Policy::NAMES).map(|index| Policy::ALL[index]),
    };
    let Json::Array(runs) = given else { return policy(given).map(Runs::All) };
    let run = |run: &Json| match (run.get("policy"), run.get("layers").and_then(Json::as_f64), run.members().len()) {
        (Some(name), Some(layers @ 0.0..), 2) if layers.fract() == 0.0 => {
            Ok((policy(name).map_err(|problem| Problem { fixes: Vec::new(), ..problem })?, layers))
        }
        _ => {
            let found = crate::words::shortened(&run.compact(), 60);
            let message =
                format!("Each run in policy must be like {{\"policy\": \"full\", \"layers\": 24}}, not {found}.");
            Err(Problem::new("wrong-type", "policy", message))
        }
    };
    runs.iter().map(run).collect::<Result<_, _>>().map(Runs::Listed)
}

impl Runs {
    fn per_layer(&self, layers: usize, every: usize) -> Result<Vec<Policy>, Problem> {
        match self {
            Self::All(policy) => {
                Ok((0..layers).map(|index| if index % every == 0 { *policy } else { Policy::None }).collect())
            }
            Self::Listed(runs) => {
                let total: f64 = runs.iter().map(|run| run.1).sum();
                if total > layers as f64 {
                    let message = format!(
                        "The runs in policy cover {} layers, but the model has {layers}. Shorten them to {layers}.",
                        print::count(total)
                    );
                    return Err(Problem::new("out-of-range", "policy", message));
                }
                let listed = runs.iter().flat_map(|&(policy, count)| std::iter::repeat_n(policy, count as usize));
                Ok(listed.chain(std::iter::repeat(Policy::None)).take(layers).collect())
            }
        }
    }
}

fn assemble(
    values: &Values,
    model: Model,
    gpu: Gpu,
    mut policies: Vec<Policy>,
    treat_as: Option<&'static str>,
) -> Scenario {
    let (mode, stack) = (values.choice("mode", Mode::ALL), values.choice("stack", Stack::ALL));
    let idle_policy = mode == Mode::Prefill && policies.iter().any(|policy| *policy != Policy::None);
    if mode == Mode::Prefill {
        policies.fill(Policy::None);
    }
    let lora = values.optional("lora_rank").map(|rank| Lora {
        rank,
        attention_only: values.on("lora_targets"),
        dropout: values.number("lora_dropout"),
    });
    let frozen = mode == Mode::Prefill || lora.is_some();
    let sparse = model.layers.iter().any(|layer| layer.sparse);
    Scenario {
        treat_as,
        length: values.number("sequence_length"),
        batch: values.number("micro_batch"),
        reserve_gib: values.optional("reserve_gib").unwrap_or(default_reserve_gib(&gpu)),
        mode,
        stack,
        attention: values.choice("attention", Attention::ALL),
        counting: values.choice("attention_flops", Counting::ALL),
        precision: values.choice("precision", Precision::ALL),
        weight_type: values.optional("weight_dtype").filter(|_| frozen).map(|index| WeightType::ALL[index as usize]),
        utilisation: values.number("utilisation"),
        counts_workspace: false,
        layout: Layout {
            data: values.number("data_parallel"),
            zero_stage: values.number("zero_stage") as u32,
            tensor: values.number("tensor_parallel"),
            sequence: values.on("sequence_parallel"),
            context: values.number("context_parallel"),
            pipeline: values.number("pipeline_parallel"),
            virtual_stages: values.number("virtual_stages"),
            expert: if sparse { values.number("expert_parallel") } else { 1.0 },
        },
        training: Training {
            accumulation: values.number("gradient_accumulation"),
            optimizer: values.choice("optimizer", Optimizer::ALL),
            loss: values.choice("loss", Loss::ALL),
            loss_chunk: values.number("loss_chunk_tokens"),
            lora,
            policies,
            reentrant: values.on("reentrant"),
            offload: values.on("offload"),
            allow_offload: values.on("allow_offload"),
            allow_fused_loss: values.on("allow_fused_loss"),
        },
        prefill: Prefill {
            chunk: values.optional("chunk_tokens").or_else(|| (stack == Stack::Vllm).then(|| vllm_default_chunk(&gpu))),
            fp8_cache: values.optional("kv_dtype").is_some(),
            all_logits: values.on("logits"),
            evicted: values.number("evicted_fraction"),
            latency_budget_ms: values.optional("latency_budget_ms"),
            memory_share: if stack == Stack::Vllm { values.number("gpu_memory_utilization") } else { 1.0 },
            idle_policy,
        },
        model: Arc::new(model),
        gpu,
    }
}

/// Rounded so that it can be saved and typed in full.
pub(super) fn default_reserve_gib(gpu: &Gpu) -> f64 {
    (1e6 + 4e4 * gpu.vram_gib).round() / 1e6
}

/// A vLLM 0.35 server's `max_num_batched_tokens`.
pub(super) fn vllm_default_chunk(gpu: &Gpu) -> f64 {
    match gpu.vram_gib {
        160.0.. => 16384.0,
        70.0.. if !gpu.name.to_ascii_lowercase().contains("a100") => 8192.0,
        _ => 2048.0,
    }
}

fn stack_problem(scenario: &Scenario) -> Option<Problem> {
    let (purpose, nearest) = match (scenario.stack, scenario.mode) {
        (Stack::Megatron, Mode::Prefill) => ("training", Stack::Vllm),
        (Stack::Vllm, Mode::Training) => ("prefill", Stack::Megatron),
        _ => return None,
    };
    let (stack, mode) = (scenario.stack.name(), scenario.mode.name());
    let message =
        format!("stack {stack} is for {purpose}, and mode is {mode}. Use transformers or {}.", nearest.name());
    Some(Problem::new("wrong-mode", "stack", message).or_set("transformers".into()).or_set(nearest.name().into()))
}
