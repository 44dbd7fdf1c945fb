//! SGLang's server. Its layers are counted as vLLM's, and its budget is its own: the weights and the cache take a set
//! share of the GPU, and all else must fit in the rest.

pub(super) mod reader;

use super::run::StartedRun;
use super::text::Text;
use super::{Checked, Framework, python, vllm};
use crate::estimator::scenario::{Given, Mode, Scenario, Stack, WeightType};

pub const FRAMEWORK: Framework = Framework {
    version: "SGLang 1.0.1",
    checked: Checked::Read,
    stack: Stack::Vllm,
    modes: &[Mode::Prefill],
    defaults,
    kernels: |_, _| {},
    restrict,
    refusals: vllm::FRAMEWORK.refusals,
    policy_settings: |_| Vec::new(),
    loss_settings: &[],
    takes_code: false,
    write,
    format: Some(&reader::FORMAT),
    ..Framework::PLAIN
};

/// As `srt/arg_groups/memory_hook.py` has them: the tokens in a chunk, and the most sequences in a CUDA graph.
fn sizes(scenario: &Scenario) -> (f64, f64) {
    let is_wide = scenario.tensor_parallel >= 4.0;
    match scenario.gpu.vram_gib {
        ..20.0 => (2048.0, 8.0),
        ..60.0 => (4096.0, if is_wide { 160.0 } else { 128.0 }),
        ..160.0 => (8192.0, if is_wide { 512.0 } else { 256.0 }),
        _ => (16384.0, 512.0),
    }
}

fn defaults(scenario: &Scenario) -> Given {
    let (chunk, sequences) = sizes(scenario);
    Given {
        chunk_tokens: Some(Some(chunk)),
        max_num_seqs: Some(Some(sequences)),
        gpu_memory_utilization: Some(default_share(scenario)),
        ..Given::default()
    }
}

/// What is left after its own guess at the activations and the CUDA graphs, from the same file.
fn default_share(scenario: &Scenario) -> f64 {
    let (chunk, capacity_mib) = (scenario.chunk_tokens.unwrap_or(sizes(scenario).0), scenario.gpu.vram_gib * 1024.0);
    let prefill_graphs = 50.0 + ((chunk - 4096.0) / 512.0).max(-12.0);
    let graphs_mib = 2.0 * scenario.max_num_seqs.unwrap_or(sizes(scenario).1) + 8.0 * prefill_graphs;
    let guess_mib =
        512.0 + 1.5 * chunk.max(2048.0) + 128.0 * scenario.tensor_parallel * scenario.pipeline_parallel + graphs_mib;
    let kept_mib = if scenario.gpu.vram_gib > 60.0 { guess_mib.max(10240.0) } else { guess_mib };
    let share = (1.0 - kept_mib / capacity_mib) * if scenario.model.checkpoint.multimodal { 0.95 } else { 1.0 };
    (1000.0 * share).round().max(10.0) / 1000.0
}

fn restrict(run: &mut StartedRun) {
    (vllm::FRAMEWORK.restrict)(run);
    run.lacks("a cache of a set size", |s| s.kv_cache_gib = None);
    run.lacks("expert parallel over the data-parallel GPUs", |s| s.expert_parallel = 1.0);
}

fn write(scenario: &Scenario, out: &mut Text) {
    let length = scenario.sequence_length;
    out.flag("python -m sglang.launch_server --model-path MODEL");
    out.flag(&format!("--context-length {length}"));
    out.flag(&format!("--chunked-prefill-size {}", scenario.chunk_tokens.unwrap_or(length * scenario.micro_batch)));
    out.flag(&format!("--mem-fraction-static {}", scenario.gpu_memory_utilization));
    out.flag_if(
        scenario.max_num_seqs != Some(sizes(scenario).1),
        &format!("--max-running-requests {}", scenario.sampled_sequences()),
    );
    out.flag(&format!("--dtype {}", python::loader::compute_dtype(scenario.precision)));
    out.flag_if(scenario.kv_dtype.is_some(), "--kv-cache-dtype fp8_e4m3");
    match (scenario.model.checkpoint.quantisation, scenario.weight_dtype) {
        (None, Some(WeightType::Fp8)) => out.flag("--quantization fp8"),
        (None, Some(WeightType::Nf4)) => out.flag("--quantization bitsandbytes"),
        _ => {}
    }
    out.size_flags(&[
        ("--tp-size", scenario.tensor_parallel),
        ("--pp-size", scenario.pipeline_parallel),
        ("--dp-size", scenario.data_parallel),
    ]);
    vllm::note_requests(scenario, out);
    out.note("--context-length is for a prompt and its answer together.");
    out.note("It starts with a cache that is too small for that length too, and then refuses the longer requests.");
}
