use super::text::Settings;
use crate::estimator::model::Layer;
use crate::estimator::scenario::{Attention, Policy, Precision, Scenario};

pub fn write(scenario: &Scenario, out: &mut Settings) {
    let (length, batch) = (scenario.sequence_length, scenario.micro_batch);
    // `--recompute-method block` counts the layers of each virtual stage.
    let (policies, chunk) = (scenario.policies(), scenario.layers_per_chunk());
    let block = policies.iter().take(chunk).take_while(|policy| **policy == Policy::Full).count();
    let in_blocks =
        (0..).zip(&policies).all(|(i, policy)| *policy == if i % chunk < block { Policy::Full } else { Policy::None });
    match scenario.uniform_policy() {
        Some(Policy::None) => {}
        Some(Policy::Full) => {
            out.flag("--recompute-granularity full --recompute-method uniform --recompute-num-layers 1")
        }
        Some(Policy::CoreAttention) => out.flag("--recompute-granularity selective --recompute-modules core_attn"),
        Some(Policy::Mlp) => {
            let experts = if scenario.layers().has_experts() { " moe" } else { "" };
            out.flag(&format!("--recompute-granularity selective --recompute-modules mlp{experts}"));
        }
        _ if in_blocks => {
            out.flag(&format!("--recompute-granularity full --recompute-method block --recompute-num-layers {block}"))
        }
        _ => out.lacks_policies(scenario),
    }
    let global = batch * scenario.replicas() / scenario.context_parallel * scenario.gradient_accumulation;
    out.flag(&format!("--seq-length {length} --micro-batch-size {batch} --global-batch-size {global}"));
    out.flag(if scenario.attention == Attention::Eager {
        "--attention-backend unfused"
    } else {
        "--attention-backend flash"
    });
    if scenario.precision != Precision::Fp32 {
        out.flag(if scenario.precision.is_bf16() { "--bf16" } else { "--fp16" });
    }
    let layers = scenario.layers().kinds();
    let hidden_dropout = layers.iter().flat_map(|layer| &layer.branches).any(|branch| branch.dropout.is_some());
    let attention_dropout = layers.iter().filter_map(Layer::attention).any(|core| core.dropout);
    for (name, active) in [("hidden", hidden_dropout), ("attention", attention_dropout)] {
        if !active {
            out.flag(&format!("--{name}-dropout 0"));
        }
    }
    out.size_flags(&[
        ("--tensor-model-parallel-size", scenario.tensor_parallel),
        ("--context-parallel-size", scenario.context_parallel),
        ("--pipeline-model-parallel-size", scenario.pipeline_parallel),
        ("--num-virtual-stages-per-pipeline-rank", scenario.virtual_stages),
        ("--expert-model-parallel-size", scenario.expert_parallel),
    ]);
    if scenario.sequence_parallel {
        out.flag("--sequence-parallel");
    }
    match scenario.zero_stage {
        0 => {}
        1 => out.flag("--use-distributed-optimizer"),
        stage => {
            let strategy = if stage == 2 { "optim_grads" } else { "optim_grads_params" };
            out.flag(&format!(
                "--use-megatron-fsdp --data-parallel-sharding-strategy {strategy} --ckpt-format fsdp_dtensor"
            ));
        }
    }
    out.lacks_extras(scenario);
    if scenario.gpus() > 1.0 {
        out.note(&format!("Start it on {} GPUs; the data-parallel size follows from that.", scenario.gpus()));
    }
    if scenario.tensor_parallel * scenario.context_parallel > 1.0 && scenario.zero_stage < 2 {
        out.note("Before Blackwell, it needs CUDA_DEVICE_MAX_CONNECTIONS=1 in the environment.");
    }
    if !scenario.precision.has_master_copy() && scenario.precision != Precision::Fp32 {
        out.note("Megatron-LM keeps fp32 master weights. Set the precision to bf16-master to count them.");
    }
}
