use super::text::Settings;
use crate::estimator::scenario::{Policy, Scenario};

pub fn write(scenario: &Scenario, out: &mut Settings) {
    let (length, batch) = (scenario.sequence_length, scenario.micro_batch);
    match scenario.uniform_policy() {
        Some(Policy::None) => out.flag("--activation_checkpoint.mode none"),
        Some(Policy::Full) => {
            out.flag("--activation_checkpoint.mode full");
            if !scenario.reentrant {
                out.flag("--activation_checkpoint.early_stop");
            }
        }
        _ => {
            out.lacks_policies(scenario);
            out.note("Its selective modes are other policies: op keeps every second product, and N takes layers N − 1, 2N − 1 and so on.");
        }
    }
    // A pipeline splits the local batch into its micro-batches.
    let pipelined = scenario.pipeline_parallel > 1.0;
    let local = if pipelined { batch * scenario.gradient_accumulation } else { batch };
    let data = scenario.replicas() / scenario.context_parallel;
    let global = batch * data * scenario.gradient_accumulation;
    out.flag(&format!(
        "--training.seq_len {length} --training.local_batch_size {local} --training.global_batch_size {global}"
    ));
    let (replicated, sharded) = if scenario.zero_stage > 0 { (1.0, data) } else { (data, 1.0) };
    out.flag(&format!("--parallelism.data_parallel_shard_degree {sharded}"));
    out.size_flags(&[
        ("--parallelism.data_parallel_replicate_degree", replicated),
        ("--parallelism.tensor_parallel_degree", scenario.tensor_parallel),
        ("--parallelism.context_parallel_degree", scenario.context_parallel),
        ("--parallelism.pipeline_parallel_degree", scenario.pipeline_parallel),
        ("--parallelism.expert_parallel_degree", scenario.expert_parallel),
    ]);
    if pipelined {
        out.flag(&format!("--parallelism.pipeline_parallel_microbatch_size {batch}"));
    }
    if scenario.virtual_stages > 1.0 {
        out.flag("--parallelism.pipeline_parallel_schedule Interleaved1F1B");
        out.flag(&format!("--parallelism.pipeline_parallel_layers_per_stage {}", scenario.layers_per_chunk()));
    }
    if matches!(scenario.zero_stage, 1 | 2) {
        out.lacks(&format!("ZeRO {} (the flags shard everything)", scenario.zero_stage));
    }
    out.lacks_extras(scenario);
    if scenario.tensor_parallel > 1.0 && !scenario.sequence_parallel {
        out.note("Its tensor parallel for Llama always includes sequence parallel.");
    }
    out.note("It keeps fp32 weights and computes in bf16. Version 0.4 takes Python recipes in place of these flags.");
}
