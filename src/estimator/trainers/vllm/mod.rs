//! vLLM's server.

pub(super) mod reader;

use super::rejection::{Rejection, those_that_hold};
use super::run::StartedRun;
use super::text::Text;
use super::{Checked, Framework};
use crate::common::quantity::GIB;
use crate::estimator::model::Quantisation;
use crate::estimator::scenario::{Attention, Given, Logits, Mode, Precision, Scenario, Stack, WeightType};

pub const FRAMEWORK: Framework = Framework {
    version: "vLLM 0.35.0",
    checked: Checked::Validated,
    stack: Stack::Vllm,
    modes: &[Mode::Prefill],
    defaults: |_| Given::default(),
    kernels: |_, _| {},
    restrict,
    refusals,
    policy_settings: |_| Vec::new(),
    loss_settings: &[],
    takes_code: false,
    write,
    format: Some(&reader::FORMAT),
    ..Framework::PLAIN
};

const OVERFLOW_FP16: &[&str] = &["gemma2", "gemma3_text"];

fn restrict(run: &mut StartedRun) {
    run.has_precision(run.scenario.precision.plain());
    run.lacks(&format!("{} attention", run.scenario.attention), |s| s.attention = Attention::Flash);
    run.lacks("context parallel on GPUs of its own", |s| s.context_parallel = 1.0);
    let is_partial = |s: &Scenario| s.expert_parallel < s.data_parallel;
    run.lacks_if(is_partial, "expert parallel over only some of the data-parallel GPUs", |s| s.expert_parallel = 1.0);
    run.lacks("a set share of eviction (its scheduler decides)", |s| s.evicted_fraction = 0.0);
    run.lacks("the logits of every position, which a request asks for", |s| s.logits = Logits::Last);
}

fn refusals(scenario: &Scenario) -> Vec<Rejection> {
    let checkpoint = scenario.model.checkpoint;
    let is_requantised = match (checkpoint.quantisation, scenario.weight_dtype) {
        // We do not know that such a checkpoint is of another type than the one asked for.
        (None | Some(Quantisation::Other), _) | (Some(Quantisation::Fp8), Some(WeightType::Fp8)) => false,
        (_, Some(WeightType::Fp8 | WeightType::Nf4)) => !scenario.follows_checkpoint(),
        _ => false,
    };
    those_that_hold([
        (scenario.precision == Precision::Fp16 && scenario.model.is_one_of(OVERFLOW_FP16), Rejection::OverflowsFp16),
        (is_requantised, Rejection::QuantisedTwice),
    ])
}

fn write(scenario: &Scenario, out: &mut Text) {
    let length = scenario.sequence_length;
    let chunk = scenario.chunk_tokens.unwrap_or(length * scenario.micro_batch);
    out.flag("vllm serve MODEL");
    out.flag(&format!("--max-model-len {length}"));
    out.flag(&format!("--max-num-batched-tokens {chunk}"));
    // It refuses more sequences in a pass than tokens, and its default is up to 1,024.
    out.flag_if(
        chunk < 1024.0 || scenario.max_num_seqs.is_some(),
        &format!("--max-num-seqs {}", scenario.sampled_sequences()),
    );
    out.flag(&format!("--dtype {}", super::python::loader::compute_dtype(scenario.precision)));
    let share = scenario.gpu_memory_utilization;
    out.flag(&format!("--gpu-memory-utilization {share}"));
    out.note_if(share == 1.0, "vLLM accepts a share of 1 only with its growing cache, which is the default in 0.35.");
    if let Some(gib) = scenario.kv_cache_gib {
        out.flag(&format!("--kv-cache-memory-bytes {}", (gib * GIB).round()));
    }
    // Left out, it is the checkpoint's.
    let cache =
        if scenario.kv_dtype.is_some() { "fp8" } else { super::python::loader::compute_dtype(scenario.precision) };
    out.flag_if(
        scenario.kv_dtype.is_some() || scenario.model.checkpoint.fp8_cache,
        &format!("--kv-cache-dtype {cache}"),
    );
    quantisation(scenario, out);
    out.size_flags(&[
        ("--tensor-parallel-size", scenario.tensor_parallel),
        ("--pipeline-parallel-size", scenario.pipeline_parallel),
        ("--data-parallel-size", scenario.data_parallel.max(scenario.expert_parallel)),
    ]);
    out.flag_if(scenario.expert_parallel > 1.0, "--enable-expert-parallel");
    out.note("--max-model-len is for a prompt and its answer together.");
    out.note_if(
        scenario.model.checkpoint.multimodal,
        "It loads the towers too. For text alone, --language-model-only leaves them out.",
    );
    note_requests(scenario, out);
    out.note_if(
        scenario.model.architecture.max_length.is_some_and(|limit| length > limit),
        "It refuses a length past the model's own unless the config extends it, for example by RoPE scaling.",
    );
}

fn quantisation(scenario: &Scenario, out: &mut Text) {
    match (scenario.model.checkpoint.quantisation, scenario.weight_dtype) {
        (None, Some(WeightType::Fp8)) => out.flag("--quantization fp8_per_tensor"),
        (None, Some(WeightType::Nf4)) => out.flag("--quantization bitsandbytes"),
        (Some(Quantisation::FbgemmFp8), Some(_)) => out.flag("--allow-deprecated-quantization"),
        _ => {}
    }
    out.note_if(scenario.weight_dtype == Some(WeightType::Nf4), "bitsandbytes needs the package vllm-bnb-plugin.");
}

pub(super) fn note_requests(scenario: &Scenario, out: &mut Text) {
    let batch =
        format!("The estimate is for {} requests at once. No flag sets that: the clients do.", scenario.micro_batch);
    out.note_if(scenario.micro_batch > 1.0, &batch);
}
