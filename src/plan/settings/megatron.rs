use super::Settings;
use crate::scenario::{Attention, Policy, Precision, Scenario};

/// `--recompute-method block` counts the layers of each virtual stage.
pub fn layers_per_chunk(scenario: &Scenario) -> usize {
    scenario.model.layers.len() / (scenario.layout.pipeline * scenario.layout.virtual_stages) as usize
}

pub fn write(scenario: &Scenario, out: &mut Settings) {
    let Scenario { layout, training, length, batch, .. } = scenario;
    let chunk = layers_per_chunk(scenario);
    let block = training.policies.iter().take(chunk).take_while(|policy| **policy == Policy::Full).count();
    let in_blocks = (0..)
        .zip(&training.policies)
        .all(|(i, policy)| *policy == if i % chunk < block { Policy::Full } else { Policy::None });
    match scenario.uniform_policy() {
        Some(Policy::None) => {}
        Some(Policy::Full) => {
            out.flag("--recompute-granularity full --recompute-method uniform --recompute-num-layers 1")
        }
        Some(Policy::CoreAttention) => out.flag("--recompute-granularity selective --recompute-modules core_attn"),
        Some(Policy::Mlp) => {
            let experts = if scenario.model.experts.is_some() { " moe" } else { "" };
            out.flag(&format!("--recompute-granularity selective --recompute-modules mlp{experts}"));
        }
        _ if in_blocks => {
            out.flag(&format!("--recompute-granularity full --recompute-method block --recompute-num-layers {block}"))
        }
        _ => out.lacks_policies(scenario),
    }
    let global = batch * layout.replicas() / layout.context * training.accumulation;
    out.flag(&format!("--seq-length {length} --micro-batch-size {batch} --global-batch-size {global}"));
    out.flag(if scenario.attention == Attention::Eager {
        "--attention-backend unfused"
    } else {
        "--attention-backend flash"
    });
    if scenario.precision != Precision::Fp32 {
        out.flag(if scenario.precision.is_bf16() { "--bf16" } else { "--fp16" });
    }
    for (name, active) in [("hidden", scenario.model.residual_dropout), ("attention", scenario.model.attention_dropout)]
    {
        if !active {
            out.flag(&format!("--{name}-dropout 0"));
        }
    }
    out.size_flags(&[
        ("--tensor-model-parallel-size", layout.tensor),
        ("--context-parallel-size", layout.context),
        ("--pipeline-model-parallel-size", layout.pipeline),
        ("--num-virtual-stages-per-pipeline-rank", layout.virtual_stages),
        ("--expert-model-parallel-size", layout.expert),
    ]);
    if layout.sequence {
        out.flag("--sequence-parallel");
    }
    match layout.zero_stage {
        0 => {}
        1 => out.flag("--use-distributed-optimizer"),
        stage => {
            let strategy = if stage == 2 { "optim_grads" } else { "optim_grads_params" };
            out.flag(&format!(
                "--use-megatron-fsdp --data-parallel-sharding-strategy {strategy} --ckpt-format fsdp_dtensor"
            ));
        }
    }
    out.lacks_extras(training);
    if layout.gpus() > 1.0 {
        out.note(&format!("Start it on {} GPUs; the data-parallel size follows from that.", layout.gpus()));
    }
    if layout.tensor * layout.context > 1.0 && layout.zero_stage < 2 {
        out.note("Before Blackwell, it needs CUDA_DEVICE_MAX_CONNECTIONS=1 in the environment.");
    }
    if !scenario.precision.has_master_copy() && scenario.precision != Precision::Fp32 {
        out.note("Megatron-LM keeps fp32 master weights. Set the precision to bf16-master to count them.");
    }
}
