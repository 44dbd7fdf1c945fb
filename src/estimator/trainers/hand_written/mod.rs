//! A hand-written loop over transformers' models. Its text has one GPU, DistributedDataParallel and FSDP.

use super::python::{self, loader};
use super::run::StartedRun;
use super::text::Text;
use super::{Checked, Framework, hugging_face, transformers};
use crate::common::quantity::print::count;
use crate::estimator::scenario::{Given, Loss, Mode, Objective, Optimizer, Precision, Scenario, Stack};

pub const FRAMEWORK: Framework = Framework {
    version: "a loop with transformers 5.27.1",
    checked: Checked::Run,
    stack: Stack::Transformers,
    modes: &[Mode::Training, Mode::Prefill],
    defaults,
    kernels: |_, _| {},
    restrict,
    // Its text for context parallel is Trainer's.
    refusals: transformers::FRAMEWORK.refusals,
    policy_settings: transformers::FRAMEWORK.policy_settings,
    loss_settings: &[Loss::Plain, Loss::Fused],
    takes_code: true,
    write,
    objectives: &[Objective::Sft, Objective::Dpo],
    ..Framework::PLAIN
};

fn defaults(scenario: &Scenario) -> Given {
    let has_master_copy = scenario.mode == Mode::Training && scenario.uses_deepspeed();
    Given {
        precision: has_master_copy.then(|| hugging_face::half_precision(scenario).with_master_copy()),
        ..Given::default()
    }
}

fn restrict(run: &mut StartedRun) {
    if run.scenario.mode == Mode::Prefill {
        return python::prefill::restrict(run);
    }
    run.lacks_tensor_parallel("tensor parallel");
    run.lacks("context parallel", |s| s.context_parallel = 1.0);
    run.lacks("expert parallel", |s| s.expert_parallel = 1.0);
    run.lacks_if(Scenario::uses_deepspeed, "DeepSpeed", |s| {
        (s.zero_stage, s.deepspeed, s.optimizer_offload) = (3, false, s.parameter_offload)
    });
    run.lacks_quantised_experts();
    run.lacks_evaluation();
    run.lacks_partial_fsdp();
    run.lacks_unsharded_4bit();
    if run.scenario.objective == Objective::Dpo {
        run.has_only_losses(&[Loss::Plain]);
    }
    hugging_face::restrict(run);
}

fn write(scenario: &Scenario, out: &mut Text) {
    if scenario.mode == Mode::Prefill {
        return python::prefill::write(scenario, out);
    }
    let (precision, is_dpo) = (scenario.precision, scenario.objective == Objective::Dpo);
    out.launch = "device = accelerate.PartialState().device\n".into();
    let in_fp32 = precision.is_autocast() || precision.has_master_copy() && scenario.lora_rank.is_none();
    out.launch += &loader::load(scenario, "model", in_fp32, &[]);
    if has_reference_model(scenario) {
        out.launch += &loader::load(scenario, "reference", precision.is_autocast(), &[]);
        out.launch += "reference.requires_grad_(False)\n";
    }
    loader::prepare(scenario, true, out);
    python::policies::write(scenario, out);
    python::loss::write(scenario, out);
    out.train = [placement(scenario), optimizers(scenario), loss_function(scenario), steps(scenario)].join("\n");
    let columns = if is_dpo { "chosen_ids and rejected_ids" } else { "input_ids" };
    let provided = format!("dataset, whose rows have {columns} of {} tokens", count(scenario.sequence_length));
    python::finish(scenario, &provided, out);
}

fn has_reference_model(scenario: &Scenario) -> bool {
    scenario.objective == Objective::Dpo && scenario.lora_rank.is_none()
}

/// Puts the model on its GPUs, as `network`.
fn placement(scenario: &Scenario) -> String {
    let has_reference = has_reference_model(scenario);
    if !scenario.uses_fsdp() {
        let network = match scenario.data_parallel {
            1.0 => "model.to(device).train()",
            _ => "torch.nn.parallel.DistributedDataParallel(model.to(device).train())",
        };
        return format!("network = {network}\n{}", if has_reference { "reference.to(device)\n" } else { "" });
    }
    let mut options = String::new();
    if scenario.precision.has_master_copy() {
        let half = loader::compute_dtype(scenario.precision);
        options +=
            &format!(", mp_policy=fsdp.MixedPrecisionPolicy(param_dtype=torch.{half}, reduce_dtype=torch.{half})");
    }
    if scenario.parameter_offload {
        options += ", offload_policy=fsdp.CPUOffloadPolicy()";
    }
    format!(
        "from torch.distributed import fsdp
from transformers.modeling_layers import GradientCheckpointingLayer

def sharded(whole):
    for unit in [module for module in whole.modules() if isinstance(module, GradientCheckpointingLayer)] + [whole]:
        fsdp.fully_shard(unit{options})
    return whole

network = sharded(model.train())
{}",
        if has_reference { "sharded(reference)\n" } else { "" }
    )
}

fn optimizers(scenario: &Scenario) -> String {
    let mut text = "trained = [weight for weight in model.parameters() if weight.requires_grad]\n".to_owned();
    let optimizers = match scenario.optimizer {
        Optimizer::None => "",
        Optimizer::Adamw => "torch.optim.AdamW(trained, lr=1e-5, fused=True)",
        Optimizer::AdamwForeach => "torch.optim.AdamW(trained, lr=1e-5, foreach=True)",
        Optimizer::Adamw8bit if scenario.uses_fsdp() => {
            text += "import torchao.optim\n";
            "torchao.optim.AdamW8bit(trained, lr=1e-5)"
        }
        Optimizer::Adamw8bit => "bitsandbytes.optim.AdamW8bit(trained, lr=1e-5)",
        Optimizer::PagedAdamw => "bitsandbytes.optim.PagedAdamW32bit(trained, lr=1e-5)",
        Optimizer::PagedAdamw8bit => "bitsandbytes.optim.PagedAdamW8bit(trained, lr=1e-5)",
        Optimizer::Adafactor => "transformers.Adafactor(trained, lr=1e-5, relative_step=False, scale_parameter=False)",
        Optimizer::Sgd => "torch.optim.SGD(trained, lr=1e-5)",
        Optimizer::Muon => {
            text += "tables = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
matrices = dict.fromkeys(weight for weight in trained if weight.ndim == 2 and weight not in tables)
others = [{\"params\": [weight for weight in trained if weight not in matrices]}]
";
            "torch.optim.Muon(matrices, lr=1e-5), torch.optim.AdamW(others, lr=1e-5, fused=True)"
        }
    };
    format!("{text}optimizers = [{optimizers}]\n")
}

fn loss_function(scenario: &Scenario) -> String {
    if scenario.objective == Objective::Sft {
        return "def loss_of_batch(batch):
    tokens = batch[\"input_ids\"].to(device)
    return network(input_ids=tokens, labels=tokens).loss
"
        .into();
    }
    let (context, reference) =
        if has_reference_model(scenario) { ("", "reference") } else { (", model.disable_adapter()", "model") };
    format!(
        "def log_likelihoods(logits, tokens):
    targets = torch.nn.functional.pad(tokens[:, 1:], (0, 1), value=-100).flatten()
    return -torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets, reduction=\"none\").view_as(tokens).sum(1)

def loss_of_batch(batch, beta=0.1):
    tokens = torch.cat([batch[\"chosen_ids\"], batch[\"rejected_ids\"]]).to(device)
    logits = network(input_ids=tokens).logits.float()
    own = log_likelihoods(logits, tokens)
    with torch.no_grad(){context}:
        before = log_likelihoods({reference}(input_ids=tokens, use_cache=False).logits.float(), tokens)
    chosen, rejected = (own - before).chunk(2)
    return -torch.nn.functional.logsigmoid(beta * (chosen - rejected)).mean()
"
    )
}

fn steps(scenario: &Scenario) -> String {
    let (precision, accumulation) = (scenario.precision, scenario.gradient_accumulation);
    let sampler =
        if scenario.data_parallel > 1.0 { ", sampler=torch.utils.data.DistributedSampler(dataset)" } else { "" };
    // fp16 gradients underflow unless the loss is scaled, and only fp32 ones can be scaled back.
    let scales = precision.plain() == Precision::Fp16 && (precision.is_mixed() || scenario.lora_rank.is_some());
    let mut lines =
        vec![format!("batches = torch.utils.data.DataLoader(dataset, batch_size={}{sampler})", scenario.micro_batch)];
    lines.extend(scales.then(|| "scaler = torch.amp.GradScaler(device.type)".into()));
    lines.push(format!("accumulation = {accumulation}"));
    lines.push("for index, batch in enumerate(batches, 1):".into());
    if scenario.defers_sharding_gradients() {
        lines.push("    network.set_requires_gradient_sync(index % accumulation == 0)".into());
    }
    if precision != Precision::Fp32 && (precision.is_autocast() || scenario.kbit_upcast) {
        lines.push(format!("    with torch.autocast(device.type, torch.{}):", loader::compute_dtype(precision)));
        lines.push("        loss = loss_of_batch(batch) / accumulation".into());
    } else {
        lines.push("    loss = loss_of_batch(batch) / accumulation".into());
    }
    let (backward, step) = match scales {
        true => ("scaler.scale(loss).backward()", "scaler.step(optimizer)\n        scaler.update()"),
        false => ("loss.backward()", "optimizer.step()"),
    };
    lines.push(format!(
        "    {backward}
    if index % accumulation == 0:
        for optimizer in optimizers:
            {step}
        model.zero_grad()
"
    ));
    lines.join("\n")
}
