//! SGLang's flags: of its server, of its container, in its YAML, or as the arguments of `Engine(…)`.

use crate::common::files::{ARGUMENTS, ConfigFile};
use crate::estimator::scenario::{Key, Scenario, Trainer};
use crate::estimator::trainers::reader::{Format, Reader};
use crate::estimator::trainers::{scripts, servers};

pub const FORMAT: Format = Format {
    title: "SGLang",
    trainer: Some(Trainer::Sglang),
    schema: &[include_str!("keys.txt")],
    recognises,
    read,
    finish,
};

fn recognises(file: &ConfigFile) -> bool {
    let has_its_flags =
        file.has("mem_fraction_static") || file.has("model_path") && file.has_any(&["tp_size", "context_length", "tp"]);
    file.program().contains("sglang")
        || file.program().is_empty() && has_its_flags
        || file.has(scripts::SGLANG) && file.has("model_path")
}

#[rustfmt::skip]
const UNMODELLED: &[(&[&str], &str)] = &[
    (&["cpu_offload_gb", "offload_group_size", "kt_weight_path"], "weights that wait on the host"),
    (&["ep_size", "ep", "expert_parallel_size", "enable_ep_moe"], "experts that are shared out whole; each is counted as split, which takes as much"),
];

fn read(reader: &mut Reader) {
    reader.model(reader.either(&["model_path", "model", ARGUMENTS]));
    servers::tokens(reader, "context_length", Key::SequenceLength);
    if !is_unchunked(reader) {
        servers::tokens(reader, "chunked_prefill_size", Key::ChunkTokens);
    }
    reader.copy(reader.either(&["mem_fraction_static", "mem_fraction"]), Key::GpuMemoryUtilization);
    reader.copy_size("max_running_requests", Key::MaxNumSeqs);
    reader.copy_size(reader.either(&["tp_size", "tp", "tensor_parallel_size"]), Key::TensorParallel);
    reader.copy_size(reader.either(&["pp_size", "pp", "pipeline_parallel_size"]), Key::PipelineParallel);
    reader.copy_size_or(reader.either(&["dp_size", "dp", "data_parallel_size"]), Key::DataParallel, 1);
    servers::read(reader);
    reader.leaves_out_any(UNMODELLED);
}

fn is_unchunked(reader: &mut Reader) -> bool {
    reader.text("chunked_prefill_size").as_deref() == Some("-1")
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    servers::finish(reader, scenario, "context_length");
    let length = reader.found.get(Key::SequenceLength).and_then(|length| length.value.as_f64());
    if is_unchunked(reader) {
        reader.overrule(Key::ChunkTokens, length, "chunked_prefill_size");
    }
    if servers::scaled(reader, "max_total_tokens").is_some_and(|most| Some(most) < length) {
        reader.does_not_count("max_total_tokens", "a limit on the cache that is below this length");
    }
}
