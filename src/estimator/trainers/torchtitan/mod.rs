//! torchtitan's flags. Its own models run the operators that transformers' do, but for the changes in `kernels`.

use super::rejection::{Rejection, those_that_hold};
use super::run::StartedRun;
use super::text::{Text, torchrun};
use super::{Checked, Framework, full_where, uniform};
use crate::estimator::kernels::{Fsdp, Gathered, Kernels, LossKernel, NormKernel, Sharding};
use crate::estimator::scenario::{
    Attention, Given, Loss, Mode, Optimizer, Policies, Policy, Precision, Scenario, Stack,
};

pub const FRAMEWORK: Framework = Framework {
    version: "torchtitan 0.2.2",
    checked: Checked::OnVirtualGpu,
    stack: Stack::Transformers,
    modes: &[Mode::Training],
    defaults,
    kernels,
    restrict,
    refusals,
    policy_settings,
    loss_settings: &[Loss::Plain],
    takes_code: false,
    write,
    ..Framework::PLAIN
};

const MODELS: &[&str] = &["llama", "qwen3", "qwen3_moe", "deepseek_v2", "deepseek_v3", "gpt_oss"];

fn defaults(scenario: &Scenario) -> Given {
    Given {
        zero_stage: Some(3),
        precision: Some(mixed_precision(scenario)),
        attention: (scenario.precision == Precision::Fp32).then_some(Attention::Sdpa),
        policy: Some(Policies::Named(Policy::KeepAlternateMatmuls)),
        // Its checkpoint does not stop early.
        reentrant: Some(true),
        sequence_parallel: Some(scenario.tensor_parallel > 1.0),
        sync_each_batch: Some(scenario.stages() == 1),
        ..Given::default()
    }
}

/// What it makes of its fp32 weights. Tensor or pipeline parallel alone has no mixed precision.
fn mixed_precision(scenario: &Scenario) -> Precision {
    match scenario.uses_fsdp() {
        true => Precision::Bf16Master,
        false if scenario.tensor_parallel * scenario.pipeline_parallel > 1.0 => Precision::Fp32,
        false => Precision::Bf16Autocast,
    }
}

fn kernels(scenario: &Scenario, kernels: &mut Kernels) {
    kernels.norm = NormKernel::FusedWithScale;
    kernels.loss = LossKernel::EagerSharded;
    if scenario.uses_fsdp() {
        kernels.casting.whole_model = scenario.precision.is_mixed();
        let gathered = if scenario.stages() == 1 { Gathered::WhileWorking } else { Gathered::WholeStep };
        kernels.sharding =
            Sharding::Fsdp(Fsdp { ends_are_units: true, gathered, reduces_in_fp32: true, ..Fsdp::PLAIN });
    }
}

fn policy_settings(scenario: &Scenario) -> Vec<Vec<Vec<Policy>>> {
    // It counts layers within each process, so the count is ours only without a pipeline.
    let most = if scenario.stages() == 1 { scenario.layers().len() } else { 1 };
    let every_nth = (1..=most).rev().map(|every| full_where(scenario, |layer| (layer + 1) % every == 0)).collect();
    [uniform(scenario, &[Policy::None, Policy::KeepAlternateMatmuls]), vec![every_nth]].concat()
}

fn restrict(run: &mut StartedRun) {
    run.has_only_policy_settings();
    run.lacks_fine_tuning();
    run.has_only_optimizers(&[Optimizer::Adamw, Optimizer::AdamwForeach], "");
    if !run.scenario.parameter_offload || run.scenario.replicas() == 1.0 {
        run.lacks_state_offload("offloading other than FSDP's, of the weights and the optimizer together");
    }
    let needs_fsdp =
        |s: &Scenario| s.uses_zero() || s.context_parallel * s.expert_parallel > 1.0 || s.parameter_offload;
    let stage = format!("ZeRO {} as it is set (it takes FSDP)", run.scenario.zero_stage);
    run.lacks_if(needs_fsdp, &stage, |s| (s.zero_stage, s.deepspeed) = (3, false));
    run.lacks_partial_fsdp();
    run.lacks_if(
        |s| s.tensor_parallel > 1.0,
        "tensor parallel without sequence parallel",
        |s| s.sequence_parallel = true,
    );
    run.lacks_if(Scenario::accumulates_under_fsdp, "sync_each_batch as it is set", |s| {
        s.sync_each_batch = s.stages() == 1
    });
    let kernel = format!("{} attention", run.scenario.attention);
    run.lacks_if(
        |s| s.attention == Attention::Eager || s.layers().has_window(),
        &kernel,
        |s| s.attention = Attention::Flash,
    );
    let (precision, mixed) = (run.scenario.precision, mixed_precision(&run.scenario));
    let is_the_same = precision == Precision::Bf16Autocast && mixed == Precision::Bf16Master;
    if !matches!(precision, Precision::Bf16 | Precision::Fp32) && !is_the_same {
        run.has_precision(mixed);
    }
}

fn refusals(scenario: &Scenario) -> Vec<Rejection> {
    let trainer = "torchtitan";
    let multiple = scenario.tensor_parallel * 2.0 * scenario.context_parallel;
    let (stages, batches, interleaved) =
        (scenario.pipeline_parallel, scenario.gradient_accumulation, scenario.virtual_stages > 1.0);
    let rounds = (batches / stages).floor().max(1.0);
    let is_ddp = scenario.data_parallel > 1.0 && scenario.zero_stage == 0;
    those_that_hold([
        (!scenario.model.is_one_of(MODELS), Rejection::NotInTorchtitan),
        (scenario.sequence_length % multiple != 0.0, Rejection::LengthNotDivided { trainer, multiple }),
        (is_ddp && scenario.tensor_parallel * stages > 1.0, Rejection::DdpWithOtherLayouts),
        (!interleaved && batches < stages, Rejection::TooFewMicroBatches { trainer, least: stages }),
        (interleaved && batches % rounds != 0.0, Rejection::MicroBatchesNotDivided { trainer, multiple: stages }),
    ])
}

fn write(scenario: &Scenario, out: &mut Text) {
    out.flag(&format!("{} -m torchtitan.train --job.config_file MODEL.toml", torchrun(scenario.world_size())));
    checkpointing(scenario, out);
    let (length, batch, pipelined) = (scenario.sequence_length, scenario.micro_batch, scenario.stages() > 1);
    // A pipeline splits the local batch into its micro-batches.
    let local = if pipelined { batch * scenario.gradient_accumulation } else { batch };
    let data = scenario.replicas() / scenario.context_parallel;
    let global = batch * data * scenario.gradient_accumulation;
    out.flag(&format!(
        "--training.seq_len {length} --training.local_batch_size {local} --training.global_batch_size {global}"
    ));
    let dtype = if scenario.precision == Precision::Bf16 { "bfloat16" } else { "float32" };
    let products = if scenario.precision == Precision::Fp32 { "float32" } else { "bfloat16" };
    out.flag(&format!("--training.dtype {dtype} --training.mixed_precision_param {products}"));
    let implementation = if scenario.optimizer == Optimizer::AdamwForeach { "foreach" } else { "fused" };
    out.flag(&format!("--optimizer.name AdamW --optimizer.implementation {implementation}"));
    out.flag_if(scenario.parameter_offload, "--training.enable_cpu_offload");
    let (replicated, sharded) = if scenario.zero_stage > 0 { (1.0, data) } else { (data, 1.0) };
    // Each is given even if it is 1, since the model's file has its own.
    for (name, size) in [
        ("data_parallel_shard", sharded),
        ("data_parallel_replicate", replicated),
        ("tensor_parallel", scenario.tensor_parallel),
        ("context_parallel", scenario.context_parallel),
        ("pipeline_parallel", scenario.pipeline_parallel),
        ("expert_parallel", scenario.expert_parallel),
    ] {
        out.flag(&format!("--parallelism.{name}_degree {size}"));
    }
    out.flag_if(
        scenario.expert_parallel > 1.0,
        &format!("--parallelism.expert_tensor_parallel_degree {}", scenario.tensor_parallel),
    );
    if pipelined {
        let schedule = if scenario.virtual_stages > 1.0 { "Interleaved1F1B" } else { "1F1B" };
        out.flag(&format!("--parallelism.pipeline_parallel_schedule {schedule}"));
        out.flag(&format!("--parallelism.pipeline_parallel_microbatch_size {batch}"));
        out.flag(&format!("--parallelism.pipeline_parallel_layers_per_stage {}", scenario.layers_per_chunk()));
        // By default it counts the embedding and the head as a layer each.
        out.flag("--parallelism.pipeline_parallel_first_stage_less_layers 0");
        out.flag("--parallelism.pipeline_parallel_last_stage_less_layers 0");
    }
    out.note_on_nodes(scenario.world_size());
    out.note("MODEL.toml is the model's file in torchtitan. Version 0.4 takes Python recipes in place of these flags.");
}

fn checkpointing(scenario: &Scenario, out: &mut Text) {
    let policies = scenario.policies();
    let (mode, stops_early) = match (policies[0], policies.iter().position(|&policy| policy == Policy::Full)) {
        (Policy::KeepAlternateMatmuls, _) => ("selective --activation_checkpoint.selective_ac_option op".into(), true),
        (_, Some(0)) => ("full".into(), !scenario.reentrant),
        (_, Some(first)) => {
            (format!("selective --activation_checkpoint.selective_ac_option {}", first + 1), !scenario.reentrant)
        }
        (_, None) => ("none".to_owned(), false),
    };
    out.flag(&format!("--activation_checkpoint.mode {mode}"));
    out.flag_if(stops_early, "--activation_checkpoint.early_stop");
}
