//! transformers' Trainer, on accelerate 1.16.

pub(super) mod reader;

use super::python::{self, boolean, call, loader};
use super::run::StartedRun;
use super::text::Text;
use super::{Checked, Framework, deepspeed, full_where, hugging_face, liger, uniform};
use crate::common::quantity::print::count;
use crate::estimator::kernels::{Kernels, Sharding};
use crate::estimator::scenario::{Loss, Mode, Policy, Scenario, Stack};

pub const FRAMEWORK: Framework = Framework {
    version: "transformers 5.27.1",
    checked: Checked::Run,
    stack: Stack::Transformers,
    modes: &[Mode::Training, Mode::Prefill],
    defaults: hugging_face::defaults,
    kernels,
    restrict,
    refusals: |scenario| if scenario.mode == Mode::Training { hugging_face::refusals(scenario) } else { Vec::new() },
    policy_settings,
    loss_settings: &[Loss::Plain, Loss::Fused],
    takes_code: true,
    write,
    takes_images: true,
    format: Some(&reader::FORMAT),
    settings: |run| hugging_face::settings::files(&run.scenario),
    ..Framework::PLAIN
};

/// The loader shards the model itself, where accelerate would otherwise.
fn loads_sharded(scenario: &Scenario) -> bool {
    scenario.splits_layers()
}

pub(super) fn kernels(scenario: &Scenario, kernels: &mut Kernels) {
    hugging_face::kernels(scenario, kernels);
    kernels.fuses_loss_in_evaluation = scenario.evaluation_batch.is_some() && has_liger_argument(scenario);
    if let Sharding::Fsdp(fsdp) = &mut kernels.sharding {
        fsdp.reduces_in_fp32 = loads_sharded(scenario) && scenario.precision.is_mixed();
    }
}

fn restrict(run: &mut StartedRun) {
    if run.scenario.mode == Mode::Prefill {
        return python::prefill::restrict(run);
    }
    restrict_trainer(run);
}

/// For Trainer and its subclasses.
pub(super) fn restrict_trainer(run: &mut StartedRun) {
    run.lacks_quantised_experts();
    hugging_face::images::restrict_targets(run);
    run.lacks_if(loads_sharded, "context parallel beside tensor or expert parallel", |s| s.context_parallel = 1.0);
    if loads_sharded(&run.scenario) {
        run.lacks_partial_fsdp();
    }
    hugging_face::restrict(run);
    run.has_only_optimizers(hugging_face::OPTIMIZERS, "");
    let scenario = &run.scenario;
    if loads_sharded(scenario) && scenario.uses_fsdp() && scenario.precision.is_mixed() && !scenario.precision.is_bf16()
    {
        run.has_precision(scenario.precision.plain());
    }
}

pub(super) fn policy_settings(scenario: &Scenario) -> Vec<Vec<Vec<Policy>>> {
    let most = if scenario.model.checkpoint.multimodal { 1 } else { scenario.layers().len() };
    let every_nth = (1..=most).rev().map(|every| full_where(scenario, |layer| layer % every == 0)).collect();
    [uniform(scenario, &[Policy::None]), vec![every_nth]].concat()
}

fn write(scenario: &Scenario, out: &mut Text) {
    if scenario.mode == Mode::Prefill {
        return python::prefill::write(scenario, out);
    }
    // The arguments come first: they choose each process's GPU, and under ZeRO 3 they make the loader shard.
    out.launch = call("arguments = transformers.TrainingArguments", &arguments(scenario, out));
    load(scenario, out);
    python::policies::write(scenario, out);
    python::loss::write(scenario, out);
    out.train = format!("trainer = transformers.Trainer(model, arguments, {})\ntrainer.train()\n", datasets(scenario));
    let mut provided =
        format!("dataset, whose rows have input_ids and labels of {} tokens", count(scenario.sequence_length));
    if scenario.images.is_some() {
        out.launch += &loader::processor(scenario);
        provided += ", and what processor makes of their images";
    }
    python::finish(scenario, &provided, out);
}

pub(super) fn datasets(scenario: &Scenario) -> &'static str {
    match scenario.evaluation_batch {
        Some(_) => "train_dataset=dataset, eval_dataset=held_out",
        None => "train_dataset=dataset",
    }
}

/// Trainer applies Liger late, and that would undo a wrapper on an MLP.
fn has_liger_argument(scenario: &Scenario) -> bool {
    python::policies::has_switch(scenario)
}

pub(super) fn load(scenario: &Scenario, out: &mut Text) {
    // accelerate and DeepSpeed make the fp32 copy themselves.
    let needs_fp32 = loads_sharded(scenario) && scenario.precision.has_master_copy() && scenario.lora_rank.is_none();
    out.launch +=
        &loader::load(scenario, "model", scenario.precision.is_autocast() || needs_fp32, layout(scenario).as_slice());
    loader::prepare(scenario, !has_liger_argument(scenario), out);
}

pub(super) fn layout(scenario: &Scenario) -> Option<String> {
    // Its experts are split over FSDP's and tensor parallel's GPUs together.
    let experts =
        if scenario.expert_parallel > 1.0 { scenario.expert_parallel * scenario.tensor_parallel } else { 1.0 };
    let sizes = [("tp", scenario.tensor_parallel), ("fsdp", scenario.replicas()), ("ep", experts)];
    let switches = [
        (scenario.uses_fsdp() && scenario.precision.is_mixed(), "fsdp_mixed_precision=True"),
        (scenario.parameter_offload, "fsdp_cpu_offload=True"),
    ];
    let switches: Vec<&str> = switches.into_iter().filter(|(on, _)| *on).map(|(_, switch)| switch).collect();
    loader::distributed(&sizes, &switches).filter(|_| loads_sharded(scenario))
}

pub(super) fn arguments(scenario: &Scenario, out: &mut Text) -> Vec<String> {
    let casts_itself = loads_sharded(scenario) && scenario.uses_fsdp();
    let mixed = (hugging_face::is_mixed_precision(scenario) || scenario.kbit_upcast) && !casts_itself;
    let (bf16, fp16) =
        (mixed && scenario.precision.is_bf16(), mixed && loader::compute_dtype(scenario.precision) == "float16");
    let mut arguments = vec![
        "output_dir=\"output\"".to_owned(),
        format!("per_device_train_batch_size={}", scenario.micro_batch),
        format!("gradient_accumulation_steps={}", scenario.gradient_accumulation),
        format!("bf16={}, fp16={}", boolean(bf16), boolean(fp16)),
        format!("optim=\"{}\"", hugging_face::optimizer_name(scenario)),
    ];
    if let Some(batch) = scenario.evaluation_batch {
        arguments.push(format!("eval_strategy=\"epoch\", per_device_eval_batch_size={batch}"));
    }
    if scenario.uses_deepspeed() {
        arguments.push(format!("deepspeed=\"{}\"", deepspeed::FILE));
        deepspeed::write(scenario, out);
    } else if scenario.uses_fsdp() && !loads_sharded(scenario) {
        let offload = if scenario.parameter_offload { ", \"cpu_offload\": True" } else { "" };
        let unit = if scenario.wrap_layers { "" } else { ", \"auto_wrap_policy\": \"NO_WRAP\"" };
        let reshards = boolean(scenario.reshard_after_forward);
        arguments.push(format!(
            "fsdp=True, fsdp_config={{\"version\": 2, \"reshard_after_forward\": {reshards}{unit}{offload}}}"
        ));
    } else if scenario.data_parallel > 1.0 && !scenario.uses_zero() {
        arguments.push("ddp_find_unused_parameters=False".into());
    }
    if scenario.accumulates_under_fsdp() && scenario.sync_each_batch {
        arguments.push(r#"accelerator_config={"gradient_accumulation_kwargs": {"sync_each_batch": True}}"#.into());
    }
    if scenario.context_parallel > 1.0 {
        let (context, data) = (scenario.context_parallel, scenario.data_parallel);
        arguments
            .push(format!("parallelism_config=accelerate.ParallelismConfig(cp_size={context}, dp_shard_size={data})"));
    }
    if liger::is_used(scenario) && has_liger_argument(scenario) {
        let switches = liger::switches(scenario).into_iter().map(|(name, on)| format!("\"{name}\": {}", boolean(on)));
        arguments.push("use_liger_kernel=True".into());
        arguments.push(format!("liger_kernel_config={{{}}}", switches.collect::<Vec<_>>().join(", ")));
    }
    arguments
}
