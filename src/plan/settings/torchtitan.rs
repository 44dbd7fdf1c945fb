use super::Settings;
use crate::scenario::{Policy, Scenario};

pub fn write(scenario: &Scenario, out: &mut Settings) {
    let Scenario { layout, training, length, batch, .. } = scenario;
    match scenario.uniform_policy() {
        Some(Policy::None) => out.flag("--activation_checkpoint.mode none"),
        Some(Policy::Full) => {
            out.flag("--activation_checkpoint.mode full");
            if !training.reentrant {
                out.flag("--activation_checkpoint.early_stop");
            }
        }
        _ => {
            out.lacks_policies(scenario);
            out.note("Its selective modes are other policies: op keeps every second product, and N takes layers N − 1, 2N − 1 and so on.");
        }
    }
    // A pipeline splits the local batch into its micro-batches.
    let pipelined = layout.pipeline > 1.0;
    let local = if pipelined { batch * training.accumulation } else { *batch };
    let data = layout.replicas() / layout.context;
    let global = batch * data * training.accumulation;
    out.flag(&format!(
        "--training.seq_len {length} --training.local_batch_size {local} --training.global_batch_size {global}"
    ));
    let (replicated, sharded) = if layout.zero_stage > 0 { (1.0, data) } else { (data, 1.0) };
    out.flag(&format!("--parallelism.data_parallel_shard_degree {sharded}"));
    out.size_flags(&[
        ("--parallelism.data_parallel_replicate_degree", replicated),
        ("--parallelism.tensor_parallel_degree", layout.tensor),
        ("--parallelism.context_parallel_degree", layout.context),
        ("--parallelism.pipeline_parallel_degree", layout.pipeline),
        ("--parallelism.expert_parallel_degree", layout.expert),
    ]);
    if pipelined {
        out.flag(&format!("--parallelism.pipeline_parallel_microbatch_size {batch}"));
    }
    if layout.virtual_stages > 1.0 {
        out.flag("--parallelism.pipeline_parallel_schedule Interleaved1F1B");
        out.flag(&format!(
            "--parallelism.pipeline_parallel_layers_per_stage {}",
            super::megatron::layers_per_chunk(scenario)
        ));
    }
    if matches!(layout.zero_stage, 1 | 2) {
        out.lacks(&format!("ZeRO {} (the flags shard everything)", layout.zero_stage));
    }
    out.lacks_extras(training);
    if layout.tensor > 1.0 && !layout.sequence {
        out.note("Its tensor parallel for Llama always includes sequence parallel.");
    }
    out.note("It keeps fp32 weights and computes in bf16. Version 0.4 takes Python recipes in place of these flags.");
}
