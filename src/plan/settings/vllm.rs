use super::Settings;
use crate::scenario::{Precision, Scenario, WeightType};

pub fn write(scenario: &Scenario, out: &mut Settings) {
    let Scenario { layout, prefill, length, .. } = scenario;
    out.flag("vllm serve MODEL");
    out.flag(&format!("--max-model-len {length}"));
    out.flag(&format!("--max-num-batched-tokens {}", prefill.chunk.unwrap_or(length * scenario.batch)));
    // It refuses more sequences in a pass than tokens, and its default is up to 1,024.
    if let Some(chunk) = prefill.chunk.filter(|&chunk| chunk < 1024.0) {
        out.flag(&format!("--max-num-seqs {chunk}"));
    }
    out.flag(match scenario.precision {
        Precision::Fp32 => "--dtype float32",
        precision if precision.is_bf16() => "--dtype bfloat16",
        _ => "--dtype float16",
    });
    if prefill.memory_share < 1.0 {
        out.flag(&format!("--gpu-memory-utilization {}", prefill.memory_share));
    }
    if prefill.fp8_cache {
        out.flag("--kv-cache-dtype fp8");
    }
    match scenario.weight_type {
        None => {}
        Some(WeightType::Fp8) => out.flag("--quantization fp8_per_tensor"),
        Some(WeightType::Int8) => out.note("It cannot quantise to int8 as it loads. Serve an int8 checkpoint."),
        Some(WeightType::Nf4) => {
            out.flag("--quantization bitsandbytes");
            out.note("bitsandbytes needs the package vllm-bnb-plugin.");
        }
    }
    out.size_flags(&[
        ("--tensor-parallel-size", layout.tensor),
        ("--pipeline-parallel-size", layout.pipeline),
        ("--data-parallel-size", layout.data.max(layout.expert)),
    ]);
    if layout.expert > 1.0 {
        out.flag("--enable-expert-parallel");
    }
    if layout.context > 1.0 {
        out.lacks("context parallel on GPUs of its own");
    }
    if prefill.evicted > 0.0 {
        out.lacks("a set share of eviction (its scheduler decides)");
    }
    out.note("--max-model-len covers the prompt and the answer, so add the answer's tokens.");
    if scenario.model.max_length.is_some_and(|limit| *length > limit) {
        out.note("It refuses a length past the model's own unless the config extends it, for example by RoPE scaling.");
    }
}
