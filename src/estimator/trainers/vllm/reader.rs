//! vLLM's flags: of its server, of its container, in its YAML, or as the arguments of `LLM(…)`.

use crate::common::files::{ARGUMENTS, ConfigFile, Syntax};
use crate::common::quantity::GIB;
use crate::estimator::scenario::{Key, Scenario, Trainer};
use crate::estimator::trainers::reader::{Format, Reader};
use crate::estimator::trainers::{scripts, servers};

pub const FORMAT: Format = Format {
    title: "vLLM",
    trainer: Some(Trainer::Vllm),
    schema: &[include_str!("keys.txt")],
    recognises,
    read,
    finish,
};

fn recognises(file: &ConfigFile) -> bool {
    let has_its_flags =
        file.has_any(&["max_model_len", "gpu_memory_utilization", "max_num_batched_tokens", "model_tag"])
            || file.has("model")
                && file.has_any(&["tensor_parallel_size", "served_model_name", "max_num_seqs", "port"]);
    let is_only_flags = file.syntax == Syntax::YamlOfFlags || file.is_command() && file.program().is_empty();
    file.program().contains("vllm") || file.has(scripts::VLLM) || is_only_flags && has_its_flags
}

#[rustfmt::skip]
const UNMODELLED: &[(&[&str], &str)] = &[
    (&["cpu_offload_gb", "offload_group_size"], "weights that wait on the host"),
    (&["language_model_only", "limit_mm_per_prompt"], "a choice of towers; all are counted"),
    (&["decode_context_parallel_size", "dcp", "prefill_context_parallel_size", "pcp"], "a cache that is split along the sequence"),
];

fn read(reader: &mut Reader) {
    reader.model(reader.either(&[ARGUMENTS, "model", "model_tag"]));
    if reader.text("max_model_len").as_deref() != Some("-1") {
        servers::tokens(reader, "max_model_len", Key::SequenceLength);
    }
    servers::tokens(reader, "max_num_batched_tokens", Key::ChunkTokens);
    reader.copy_size("max_num_seqs", Key::MaxNumSeqs);
    for flag in ["gpu_memory_utilization", "device_memory_utilization"] {
        reader.copy(flag, Key::GpuMemoryUtilization);
    }
    if let Some(bytes) = servers::scaled(reader, "kv_cache_memory_bytes") {
        reader.set(Key::KvCacheGib, bytes / GIB, "kv_cache_memory_bytes");
    }
    reader.copy_size(reader.either(&["tensor_parallel_size", "tp"]), Key::TensorParallel);
    reader.copy_size(reader.either(&["pipeline_parallel_size", "pp"]), Key::PipelineParallel);
    reader.copy_size_or(reader.either(&["data_parallel_size", "dp"]), Key::DataParallel, 1);
    servers::read(reader);
    reader.leaves_out_any(UNMODELLED);
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    servers::finish(reader, scenario, "max_model_len");
    if reader.switch("enable_chunked_prefill") == Some(false) {
        let length = reader.found.get(Key::SequenceLength).map(|length| length.value.clone());
        reader.overrule(Key::ChunkTokens, length, "enable_chunked_prefill");
    }
    let experts = reader.either(&["enable_expert_parallel", "ep"]);
    if reader.is_on(experts) && scenario.layers().has_experts() {
        reader.set(Key::ExpertParallel, scenario.data_parallel, experts);
    }
}
