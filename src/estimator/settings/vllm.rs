use super::text::Settings;
use crate::estimator::scenario::{Precision, Scenario, WeightType};

pub fn write(scenario: &Scenario, out: &mut Settings) {
    let length = scenario.sequence_length;
    out.flag("vllm serve MODEL");
    out.flag(&format!("--max-model-len {length}"));
    out.flag(&format!("--max-num-batched-tokens {}", scenario.chunk_tokens.unwrap_or(length * scenario.micro_batch)));
    // It refuses more sequences in a pass than tokens, and its default is up to 1,024.
    if let Some(chunk) = scenario.chunk_tokens.filter(|&chunk| chunk < 1024.0) {
        out.flag(&format!("--max-num-seqs {chunk}"));
    }
    out.flag(match scenario.precision {
        Precision::Fp32 => "--dtype float32",
        precision if precision.is_bf16() => "--dtype bfloat16",
        _ => "--dtype float16",
    });
    if scenario.gpu_memory_utilization < 1.0 {
        out.flag(&format!("--gpu-memory-utilization {}", scenario.gpu_memory_utilization));
    }
    if scenario.kv_dtype.is_some() {
        out.flag("--kv-cache-dtype fp8");
    }
    match scenario.weight_dtype {
        None => {}
        Some(WeightType::Fp8) => out.flag("--quantization fp8_per_tensor"),
        Some(WeightType::Int8) => out.note("It cannot quantise to int8 as it loads. Serve an int8 checkpoint."),
        Some(WeightType::Nf4) => {
            out.flag("--quantization bitsandbytes");
            out.note("bitsandbytes needs the package vllm-bnb-plugin.");
        }
    }
    out.size_flags(&[
        ("--tensor-parallel-size", scenario.tensor_parallel),
        ("--pipeline-parallel-size", scenario.pipeline_parallel),
        ("--data-parallel-size", scenario.data_parallel.max(scenario.expert_parallel)),
    ]);
    if scenario.expert_parallel > 1.0 {
        out.flag("--enable-expert-parallel");
    }
    if scenario.context_parallel > 1.0 {
        out.lacks("context parallel on GPUs of its own");
    }
    if scenario.evicted_fraction > 0.0 {
        out.lacks("a set share of eviction (its scheduler decides)");
    }
    out.note("--max-model-len covers the prompt and the answer, so add the answer's tokens.");
    if scenario.model.architecture.max_length.is_some_and(|limit| length > limit) {
        out.note("It refuses a length past the model's own unless the config extends it, for example by RoPE scaling.");
    }
}
