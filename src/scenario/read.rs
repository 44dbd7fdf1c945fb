//! From JSON to a `Scenario`, or every problem.

use std::sync::Arc;

use super::keys::{self, KEYS};
use super::runs::{Runs, read_runs};
use super::values::{Values, read_values};
use super::*;
use crate::json::Json;
use crate::model;
use crate::problem::{Fix, Problem};
use crate::words::{nearest, quoted};

#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub scenario: Scenario,
    /// What a real run might reject.
    pub warnings: Vec<String>,
    /// What was assumed, or had no effect.
    pub notes: Vec<String>,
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
