//! Megatron-LM's flags, to follow those that give the model's shape.

pub(super) mod reader;

use super::hugging_face::half_precision;
use super::rejection::{Rejection, those_that_hold};
use super::run::StartedRun;
use super::text::Text;
use super::{Checked, Framework, full_where, uniform};
use crate::estimator::model::Layer;
use crate::estimator::scenario::{Attention, Given, Loss, Mode, Optimizer, Policy, Precision, Scenario, Stack};

pub const FRAMEWORK: Framework = Framework {
    version: "Megatron-LM (core 0.21.0)",
    checked: Checked::Validated,
    stack: Stack::Megatron,
    modes: &[Mode::Training],
    // Its --bf16 comes with fp32 master weights and fp32 gradients.
    defaults: |scenario| Given { precision: Some(half_precision(scenario).with_master_copy()), ..Given::default() },
    kernels: |_, _| {},
    restrict,
    refusals,
    policy_settings,
    loss_settings: &[Loss::Plain],
    takes_code: false,
    write,
    format: Some(&reader::FORMAT),
    ..Framework::PLAIN
};

fn policy_settings(scenario: &Scenario) -> Vec<Vec<Vec<Policy>>> {
    // `--recompute-method block` counts the layers of each virtual stage.
    let chunk = scenario.layers_per_chunk();
    let blocks = (1..=chunk).map(|block| full_where(scenario, |layer| layer % chunk < block)).collect();
    [uniform(scenario, &[Policy::None, Policy::CoreAttention, Policy::Mlp]), vec![blocks]].concat()
}

fn restrict(run: &mut StartedRun) {
    run.has_only_policy_settings();
    run.lacks_fine_tuning();
    run.lacks_partial_fsdp();
    run.lacks_if(
        |s| s.attention == Attention::Sdpa,
        "sdpa attention (it takes flash)",
        |s| s.attention = Attention::Flash,
    );
    run.has_only_optimizers(&[Optimizer::Adamw], "");
    run.has_precision(run.scenario.precision.with_master_copy());
    run.lacks("offloading the weights", |s| s.parameter_offload = false);
    run.lacks_if(|s| s.zero_stage != 1, "offloading the optimizer at this ZeRO stage", |s| s.optimizer_offload = false);
    run.lacks_if(Scenario::defers_sharding_gradients, "gradients that stay whole under FSDP", |s| {
        s.sync_each_batch = true
    });
}

fn refusals(scenario: &Scenario) -> Vec<Rejection> {
    let (trainer, multiple) = ("Megatron-LM", 2.0 * scenario.context_parallel);
    let (stages, batches, interleaved) =
        (scenario.pipeline_parallel, scenario.gradient_accumulation, scenario.virtual_stages > 1.0);
    let splits_experts = scenario.layers().has_experts() && scenario.tensor_parallel > 1.0;
    those_that_hold([
        (splits_experts && !scenario.sequence_parallel, Rejection::ExpertsWithoutSequenceParallel),
        (
            scenario.context_parallel > 1.0 && scenario.sequence_length % multiple != 0.0,
            Rejection::LengthNotDivided { trainer, multiple },
        ),
        (interleaved && batches % stages != 0.0, Rejection::MicroBatchesNotDivided { trainer, multiple: stages }),
    ])
}

fn write(scenario: &Scenario, out: &mut Text) {
    recomputation(scenario, out);
    let (length, batch) = (scenario.sequence_length, scenario.micro_batch);
    let global = batch * scenario.replicas() / scenario.context_parallel * scenario.gradient_accumulation;
    out.flag(&format!("--seq-length {length} --micro-batch-size {batch} --global-batch-size {global}"));
    let backend = if scenario.attention == Attention::Eager { "unfused" } else { "flash" };
    out.flag(&format!("--attention-backend {backend}"));
    // Without it each GPU gets a mask of length² bytes, which its kernels do not need.
    out.flag("--no-create-attention-mask-in-dataloader");
    out.flag_if(scenario.precision != Precision::Fp32, if scenario.precision.is_bf16() { "--bf16" } else { "--fp16" });
    out.flag("--optimizer adam");
    let layers = scenario.layers().kinds();
    let hidden_dropout = layers.iter().flat_map(|layer| &layer.branches).any(|branch| branch.dropout.is_some());
    out.flag_if(!hidden_dropout, "--hidden-dropout 0");
    out.flag_if(!layers.iter().filter_map(Layer::attention).any(|core| core.dropout), "--attention-dropout 0");
    layout(scenario, out);
    out.note_if(
        scenario.world_size() > 1.0,
        &format!("Start it on {} GPUs; the data-parallel size follows from that.", scenario.world_size()),
    );
    let is_split = scenario.tensor_parallel * scenario.context_parallel > 1.0;
    out.note_if(
        is_split && scenario.zero_stage < 2,
        "Before Blackwell, it needs CUDA_DEVICE_MAX_CONNECTIONS=1 in the environment.",
    );
}

fn recomputation(scenario: &Scenario, out: &mut Text) {
    let (policies, chunk) = (scenario.policies(), scenario.layers_per_chunk());
    let block = policies.iter().take(chunk).take_while(|policy| **policy == Policy::Full).count();
    let granularity = match policies[0] {
        Policy::Full if block == chunk => "full --recompute-method uniform --recompute-num-layers 1".into(),
        Policy::Full => format!("full --recompute-method block --recompute-num-layers {block}"),
        Policy::CoreAttention => "selective --recompute-modules core_attn".into(),
        Policy::Mlp if scenario.layers().has_experts() => "selective --recompute-modules mlp moe".into(),
        Policy::Mlp => "selective --recompute-modules mlp".to_owned(),
        _ => return,
    };
    out.flag(&format!("--recompute-granularity {granularity}"));
}

fn layout(scenario: &Scenario, out: &mut Text) {
    out.size_flags(&[
        ("--tensor-model-parallel-size", scenario.tensor_parallel),
        ("--context-parallel-size", scenario.context_parallel),
        ("--pipeline-model-parallel-size", scenario.pipeline_parallel),
        ("--num-virtual-stages-per-pipeline-rank", scenario.virtual_stages),
        ("--expert-model-parallel-size", scenario.expert_parallel),
    ]);
    out.flag_if(scenario.sequence_parallel, "--sequence-parallel");
    let sharded = |strategy| {
        format!("--use-megatron-fsdp --data-parallel-sharding-strategy {strategy} --ckpt-format fsdp_dtensor")
    };
    match scenario.zero_stage {
        0 => {}
        1 => out.flag("--use-distributed-optimizer"),
        2 => out.flag(&sharded("optim_grads")),
        _ => out.flag(&sharded("optim_grads_params")),
    }
    out.flag_if(
        scenario.optimizer_offload,
        "--optimizer-cpu-offload --optimizer-offload-fraction 1 --use-precision-aware-optimizer",
    );
}
