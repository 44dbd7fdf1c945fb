//! LLaMA-Factory's YAML file. Its text shards with DeepSpeed, as its own examples do.

pub(super) mod reader;

use super::hugging_face::{self, MULTIMODAL_NOTE, adapters};
use super::run::StartedRun;
use super::text::Text;
use super::{Checked, Framework, deepspeed, liger, uniform};
use crate::estimator::kernels::Kernels;
use crate::estimator::model::Vision;
use crate::estimator::scenario::{
    Attention, Given, KernelLibrary, Loss, Mode, Objective, Optimizer, Policies, Policy, Precision, Scenario, Stack,
    WeightType,
};

pub const FRAMEWORK: Framework = Framework {
    version: "LLaMA-Factory 0.9.5",
    checked: Checked::OnVirtualGpu,
    stack: Stack::Transformers,
    modes: &[Mode::Training],
    defaults,
    kernels,
    restrict,
    refusals: hugging_face::of_the_task,
    policy_settings: |scenario| uniform(scenario, &[Policy::None, Policy::Full]),
    loss_settings: &[Loss::Plain, Loss::Fused],
    takes_code: false,
    write,
    objectives: &[Objective::Sft, Objective::Dpo],
    takes_images: true,
    // It does when it starts torchrun.
    sets_allocator: |scenario| scenario.world_size() > 1.0 || scenario.uses_deepspeed(),
    format: Some(&reader::FORMAT),
    ..Framework::PLAIN
};

/// Its default for `image_max_pixels`.
const IMAGE_PIXELS: f64 = 768.0 * 768.0;

/// Liger has these, and LLaMA-Factory does not ask it for them.
const WITHOUT_LIGER: &[&str] = &[
    "deepseek_v2",
    "deepseek_v3",
    "deepseek_v4",
    "gemma4_text",
    "hunyuan_v1_dense",
    "llama4_text",
    "ministral",
    "olmo3",
    "qwen3_5_moe_text",
    "smollm3",
];

fn defaults(scenario: &Scenario) -> Given {
    let (common, half) = (hugging_face::defaults(scenario), hugging_face::half_precision(scenario));
    // It turns the weights that train to fp32.
    let upcasts = scenario.lora_rank.is_none() && !scenario.uses_zero();
    let fuses_loss = liger::has_layer_kernels(scenario) && scenario.objective == Objective::Sft;
    Given {
        precision: if upcasts { Some(half.with_autocast()) } else { common.precision },
        policy: Some(Policies::Named(Policy::Full)),
        reentrant: Some(true),
        deepspeed: Some(true),
        double_quant: Some(true),
        lora_targets: Some(hugging_face::linear_modules(scenario)),
        // One switch gives Liger's kernels and its loss.
        kernels: (scenario.loss == Loss::Fused).then_some(KernelLibrary::Liger),
        loss: fuses_loss.then_some(Loss::Fused),
        loss_chunk_tokens: fuses_loss.then_some(None),
        ..common
    }
}

/// It turns every weight that trains to fp32, and an fp32 embedding makes the residual stream fp32 too.
fn kernels(scenario: &Scenario, kernels: &mut Kernels) {
    hugging_face::kernels(scenario, kernels);
    // It takes no DeepSpeed after 0.18.
    kernels.keeps_replayed_weights = false;
    kernels.casting.fp32_trained_tables = true;
    kernels.casting.fp32_ends = scenario.lora_rank.is_some() && scenario.trained_tables.has_embedding();
}

fn restrict(run: &mut StartedRun) {
    run.has_only_policy_settings();
    run.lacks_tiles();
    run.lacks_split_layers();
    let is_unlimited =
        |s: &Scenario| s.vision().and_then(Vision::pixels_per_token).is_some() && s.image_pixels.is_none();
    run.lacks_if(is_unlimited, "images without a limit", |s| s.image_pixels = Some(IMAGE_PIXELS));
    run.lacks_if(Scenario::uses_fsdp, "FSDP (it takes DeepSpeed's ZeRO 3)", |s| s.deepspeed = true);
    run.lacks("the k-bit upcast", |s| s.kbit_upcast = false);
    run.lacks_quantised_experts();
    run.lacks_adapters_on_experts();
    if !run.scenario.reentrant {
        run.lacks_activation_offload("offloading under a checkpoint that is not reentrant");
    }
    let has_liger = run.scenario.objective == Objective::Sft && !run.scenario.model.is_one_of(WITHOUT_LIGER);
    liger::restrict_to_one_switch(run, has_liger);
    hugging_face::restrict(run);
    run.has_only_optimizers(&[hugging_face::OPTIMIZERS, &[Optimizer::Muon]].concat(), "");
    let scenario = &run.scenario;
    match (scenario.lora_rank, scenario.precision) {
        // It loads frozen weights in 16 bits.
        (Some(_), Precision::Fp32) if scenario.uses_deepspeed() => {
            run.has_precision(hugging_face::half_precision(scenario).with_master_copy())
        }
        _ if scenario.uses_deepspeed() => {}
        (Some(_), Precision::Fp32) => run.has_precision(hugging_face::half_precision(scenario)),
        (Some(_), precision) => run.has_precision(precision.plain()),
        (None, Precision::Fp16) => run.has_precision(Precision::Fp16Autocast),
        (None, _) => {}
    }
}

fn write(scenario: &Scenario, out: &mut Text) {
    let Scenario { objective, sequence_length, micro_batch, gradient_accumulation, .. } = *scenario;
    out.line("# The first four keys are yours to set.\nmodel_name_or_path: MODEL\ndataset: DATASET\ntemplate: default\noutput_dir: output");
    out.line(&format!(
        "stage: {objective}\ndo_train: true\ncutoff_len: {sequence_length}\nper_device_train_batch_size: {micro_batch}\n\
         gradient_accumulation_steps: {gradient_accumulation}"
    ));
    match scenario.evaluation_batch {
        Some(batch) => out.line(&format!("val_size: 0.05\neval_strategy: epoch\nper_device_eval_batch_size: {batch}")),
        None => out.line("eval_strategy: 'no'"),
    }
    match scenario.precision {
        Precision::Fp32 => {}
        Precision::Bf16 if scenario.lora_rank.is_none() => out.line("pure_bf16: true"),
        precision if precision.is_bf16() => out.line("bf16: true"),
        _ => out.line("fp16: true"),
    }
    match scenario.optimizer {
        Optimizer::Muon => out.line("use_muon: true"),
        _ => out.line(&format!("optim: {}", hugging_face::optimizer_name(scenario))),
    }
    out.line(match scenario.attention {
        Attention::Flash => "flash_attn: fa2",
        Attention::Sdpa => "flash_attn: sdpa",
        Attention::Eager => "flash_attn: disabled",
    });
    let checkpoints = scenario.policies()[0] == Policy::Full;
    out.line(&format!("disable_gradient_checkpointing: {}", !checkpoints));
    out.line_if(checkpoints, &format!("use_reentrant_gc: {}", scenario.reentrant));
    out.line_if(scenario.offloads(), "use_unsloth_gc: true");
    out.line_if(scenario.loss == Loss::Fused, "enable_liger_kernel: true");
    scenario.image_pixels.iter().for_each(|pixels| out.line(&format!("image_max_pixels: {pixels}")));
    out.line_if(scenario.images.is_some(), &format!("freeze_vision_tower: {}", !scenario.train_tower));
    adapter(scenario, out);
    if scenario.uses_deepspeed() {
        out.line(&format!("deepspeed: {}", deepspeed::FILE));
        deepspeed::write(scenario, out);
    }
    let launcher = if scenario.uses_deepspeed() { "FORCE_TORCHRUN=1 " } else { "" };
    out.command = format!("{launcher}llamafactory-cli train config.yaml");
    out.note_if(scenario.world_size() > 1.0, &format!("Start it on {} GPUs.", scenario.world_size()));
    out.note_if(hugging_face::freezes_towers(scenario), MULTIMODAL_NOTE);
}

fn adapter(scenario: &Scenario, out: &mut Text) {
    let Some(rank) = scenario.lora_rank else { return out.line("finetuning_type: full") };
    let targets = match adapters::target_names(scenario) {
        Some(names) => names.join(","),
        // Its own search finds no linear layer in GPT-2.
        None if scenario.model.is_one_of(&["gpt2"]) => "c_attn,c_proj,c_fc".into(),
        None => "all".into(),
    };
    out.line(&format!(
        "finetuning_type: lora\nlora_rank: {rank}\nlora_dropout: {}\nlora_target: {targets}",
        scenario.lora_dropout
    ));
    if let Some(tables) = adapters::trained_table_names(scenario) {
        out.line(&format!("additional_target: {}", tables.join(",")));
    }
    let in_4bit = format!("quantization_bit: 4\ndouble_quantization: {}", scenario.double_quant);
    out.line_if(scenario.weight_dtype == Some(WeightType::Nf4), &in_4bit);
    out.line_if(scenario.weight_dtype == Some(WeightType::Int8) && scenario.uses_bitsandbytes(), "quantization_bit: 8");
}
