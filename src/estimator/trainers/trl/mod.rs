//! TRL's trainers for SFT, DPO, GRPO, ORPO and KTO.

pub(super) mod reader;

use super::hugging_face::grpo;
use super::python::{self, boolean, call, loader};
use super::run::StartedRun;
use super::text::Text;
use super::{Checked, Framework, hugging_face, transformers, uniform};
use crate::estimator::kernels::{ChunkedLoss, Kernels, Reference};
use crate::estimator::scenario::{Generator, Given, Loss, Mode, Objective, Policies, Policy, Scenario, Stack};

pub const FRAMEWORK: Framework = Framework {
    version: "TRL 1.20.0",
    checked: Checked::Run,
    stack: Stack::Transformers,
    modes: &[Mode::Training],
    defaults,
    kernels,
    restrict,
    refusals: hugging_face::refusals,
    policy_settings: |scenario| {
        [transformers::policy_settings(scenario), uniform(scenario, &[Policy::KeepAttention])].concat()
    },
    loss_settings: &[Loss::Chunked],
    takes_code: true,
    write,
    objectives: Objective::ALL,
    takes_images: true,
    format: Some(&reader::FORMAT),
    settings: |run| hugging_face::settings::files(&run.scenario),
    ..Framework::PLAIN
};

fn defaults(scenario: &Scenario) -> Given {
    Given {
        // Given a model's name, it loads fp32 weights and turns bf16 on.
        precision: Some(hugging_face::half_precision(scenario).with_autocast()),
        policy: Some(Policies::Named(Policy::Full)),
        loss: Some(own_loss(scenario)),
        ..hugging_face::defaults(scenario)
    }
}

/// ORPO alone still builds all the logits.
fn own_loss(scenario: &Scenario) -> Loss {
    if scenario.objective == Objective::Orpo { Loss::Plain } else { Loss::Chunked }
}

/// What tells a config's objective, since it does not name its trainer. ORPO's has no key that DPO's lacks.
pub(super) fn objective_keys(objective: Objective) -> Vec<grpo::Setting> {
    match objective {
        Objective::Dpo | Objective::Orpo => vec![("beta", 0.1.into())],
        Objective::Kto => vec![("desirable_weight", 1.0.into())],
        Objective::Sft | Objective::Grpo => Vec::new(),
    }
}

pub(super) fn grpo_settings(scenario: &Scenario) -> Vec<grpo::Setting> {
    grpo::settings(scenario, grpo::TRL, (scenario.generator == Generator::Sleeping).into())
}

fn kernels(scenario: &Scenario, kernels: &mut Kernels) {
    transformers::kernels(scenario, kernels);
    kernels.chunked_loss = ChunkedLoss::Tiled;
    kernels.skips_prompt_logits |= scenario.loss == Loss::Chunked;
    kernels.reference = Reference::OneUnit;
    let has_bf16 = hugging_face::is_mixed_precision(scenario) && scenario.precision.is_bf16();
    kernels.casting.half_adapters = scenario.uses_bitsandbytes() && has_bf16;
    // Under ZeRO 3 it tells PEFT to leave them in the model's type.
    kernels.casting.fp32_adapters = false;
}

fn restrict(run: &mut StartedRun) {
    run.has_only_losses(&[own_loss(&run.scenario)]);
    let objective = run.scenario.objective;
    if objective != Objective::Sft {
        run.lacks(&format!("context parallel in {}", objective.title()), |s| s.context_parallel = 1.0);
    }
    grpo::needs_completion_length(run);
    transformers::restrict_trainer(run);
}

fn write(scenario: &Scenario, out: &mut Text) {
    let (objective, mut arguments) = (scenario.objective, transformers::arguments(scenario, out));
    match objective {
        Objective::Grpo => arguments.extend(grpo_settings(scenario).iter().map(python::keyword)),
        _ => arguments.push(format!("max_length={}", scenario.sequence_length)),
    }
    let checkpointing = checkpointing(scenario);
    let has_setting = checkpointing.is_some();
    arguments.extend(checkpointing.unwrap_or(vec!["activation_checkpointing=False".into()]));
    arguments.extend((objective != Objective::Sft).then(|| "disable_dropout=False".into()));
    let module = if objective == Objective::Orpo { "trl.experimental.orpo" } else { "trl" };
    let class = format!("{module}.{}", objective.title());
    out.launch = if module == "trl" { String::new() } else { format!("import {module}\n\n") };
    out.launch += &call(&format!("arguments = {class}Config"), &arguments);
    transformers::load(scenario, out);
    if !has_setting {
        python::policies::write(scenario, out);
    }
    let mut given = vec!["model"];
    // GRPO loads its reference model itself.
    if objective.compares_each_batch() && scenario.lora_rank.is_none() {
        let layout = transformers::layout(scenario);
        out.launch += &loader::load(scenario, "reference", scenario.precision.is_autocast(), layout.as_slice());
        out.launch += "reference.requires_grad_(False)\n";
        given.push("reference");
    }
    given.extend(scenario.generates().then_some("reward_funcs=rewards"));
    if scenario.images.is_some() {
        out.launch += &loader::processor(scenario);
        given.push("processing_class=processor");
    } else if objective == Objective::Orpo {
        given.push("processing_class=transformers.AutoTokenizer.from_pretrained(MODEL)");
    }
    let (given, datasets) = (given.join(", "), transformers::datasets(scenario));
    out.train = format!("trainer = {class}Trainer({given}, args=arguments, {datasets})\ntrainer.train()\n");
    let rewards = if scenario.generates() { "rewards, your reward functions, and " } else { "" };
    python::finish(scenario, &format!("{rewards}dataset, in one of TRL's formats"), out);
}

/// The arguments that give the policies, if any do.
pub(super) fn checkpointing(scenario: &Scenario) -> Option<Vec<String>> {
    let offload = boolean(scenario.offload);
    let options = match scenario.policy {
        Policies::Named(Policy::None) if !scenario.tiles_mlp() => {
            return Some(vec!["activation_checkpointing=False".into()]);
        }
        Policies::Named(Policy::Full) if python::policies::has_switch(scenario) => {
            let (reentrant, every) = (boolean(scenario.reentrant), scenario.every_n_layers);
            format!("\"use_reentrant\": {reentrant}, \"every_n_layers\": {every}, \"offload\": {offload}")
        }
        // It turns the hooks that offloading needs off.
        Policies::Named(Policy::KeepAttention)
            if scenario.every_n_layers == 1 && !scenario.tiles_mlp() && !scenario.offload =>
        {
            "\"selective\": True".into()
        }
        _ => return None,
    };
    Some(vec!["activation_checkpointing=True".into(), format!("activation_checkpointing_kwargs={{{options}}}")])
}
