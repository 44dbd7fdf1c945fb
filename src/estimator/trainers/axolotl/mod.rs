//! Axolotl's YAML file.

pub(super) mod reader;
mod refusals;

use super::hugging_face::{self, MULTIMODAL_NOTE, adapters, fsdp, grpo, images};
use super::run::StartedRun;
use super::text::Text;
use super::{Checked, Framework, checkpoint, deepspeed, liger, uniform};
use crate::estimator::kernels::{Fsdp, Kernels, Reference, Sharding};
use crate::estimator::scenario::{
    Attention, Generator, Given, Loss, Mode, Objective, Optimizer, Policy, Precision, Scenario, Stack, WeightType,
};

pub const FRAMEWORK: Framework = Framework {
    version: "Axolotl 0.21.0",
    checked: Checked::OnVirtualGpu,
    stack: Stack::Transformers,
    modes: &[Mode::Training],
    defaults,
    kernels,
    restrict,
    refusals: hugging_face::with_gradient_scaler,
    policy_settings: |scenario| uniform(scenario, &[Policy::None, Policy::KeepAttention, Policy::Full]),
    loss_settings: &[Loss::Plain, Loss::Fused],
    takes_code: false,
    write,
    objectives: Objective::ALL,
    takes_images: true,
    sets_allocator: |_| true,
    takes_lora_kernels,
    format: Some(&reader::FORMAT),
    ..Framework::PLAIN
};

fn defaults(scenario: &Scenario) -> Given {
    let half = hugging_face::half_precision(scenario);
    Given {
        // Its own FSDP set-up leaves the weights as they are loaded.
        precision: Some(if scenario.uses_deepspeed() { half.with_master_copy() } else { half }),
        reentrant: Some(scenario.uses_deepspeed() && scenario.zero_stage == 3),
        double_quant: Some(true),
        lora_targets: Some(hugging_face::linear_modules(scenario)),
        ..hugging_face::defaults(scenario)
    }
}

/// It has them for more runs, where PEFT's layers are counted instead.
fn takes_lora_kernels(scenario: &Scenario) -> bool {
    let is_plain = scenario.tensor_parallel == 1.0 && !scenario.tiles_mlp() && scenario.objective == Objective::Sft;
    scenario.model.is_one_of(&["llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2", "gemma3_text"])
        && [Precision::Bf16, Precision::Fp16].contains(&scenario.precision)
        && [None, Some(WeightType::Nf4)].contains(&scenario.weight_dtype)
        && is_plain
}

fn kernels(scenario: &Scenario, kernels: &mut Kernels) {
    hugging_face::kernels(scenario, kernels);
    kernels.casting.autocast = true;
    if scenario.generates() && scenario.lora_rank.is_some() {
        kernels.reference = Reference::OneUnit;
    }
    kernels.fuses_adapters = scenario.lora_kernels && scenario.takes_lora_kernels();
    kernels.casting.whole_model |= scenario.uses_fsdp();
    // It upcasts them on loading, and casts them back only for adapters, FSDP or a flash kernel.
    kernels.casting.fp32_ends = scenario.lora_rank.is_none() && scenario.attention != Attention::Flash;
    kernels.casting.half_ends = scenario.lora_rank.is_some();
    if scenario.uses_fsdp() {
        // It has a loader of its own, which quantises and shards in stages.
        kernels.sharding = Sharding::Fsdp(Fsdp { loads_4bit_whole: false, ..Fsdp::PLAIN });
    }
}

fn restrict(run: &mut StartedRun) {
    run.has_only_policy_settings();
    grpo::needs_completion_length(run);
    images::restrict_targets(run);
    images::restrict_to_squares(run);
    run.has_only_losses(if run.scenario.objective != Objective::Sft {
        &[Loss::Plain]
    } else {
        &[Loss::Plain, Loss::Fused]
    });
    run.lacks_if(|s| s.tensor_parallel > 1.0, "expert with tensor parallel", |s| s.expert_parallel = 1.0);
    run.lacks("the k-bit upcast, which it undoes", |s| s.kbit_upcast = false);
    run.lacks_adapters_on_experts();
    run.lacks_if(
        |s| s.uses_fsdp() && s.world_size() == 1.0,
        "FSDP on one GPU (it takes DeepSpeed)",
        |s| s.deepspeed = true,
    );
    hugging_face::restrict(run);
    run.lacks_unsharded_4bit();
    run.has_only_optimizers(&[hugging_face::OPTIMIZERS, &[Optimizer::Muon]].concat(), "");
    run.lacks_if(
        |s| s.objective == Objective::Dpo && s.uses_fsdp(),
        "quantised weights in DPO under FSDP",
        |s| s.weight_dtype = None,
    );
    // Its torch backend for the experts refuses a reentrant checkpoint, and so does DPO over quantised weights.
    let refuses_reentrant =
        |s: &Scenario| s.expert_parallel > 1.0 || s.objective == Objective::Dpo && s.weight_dtype.is_some();
    run.lacks_if(
        |s| refuses_reentrant(s) && s.uniform_policy() == Some(Policy::Full),
        "a reentrant checkpoint here",
        |s| s.reentrant = false,
    );
    if !run.scenario.uses_deepspeed() {
        run.has_precision(run.scenario.precision.plain());
    }
}

fn write(scenario: &Scenario, out: &mut Text) {
    out.line("# The first three keys are yours to set.\nbase_model: MODEL");
    out.line(match scenario.objective {
        Objective::Sft => "datasets: [{path: DATASET, type: completion}]\nlearning_rate: 1.0e-5",
        Objective::Dpo => "datasets: [{path: DATASET, type: chat_template.default}]\nlearning_rate: 1.0e-6\nrl: dpo",
        Objective::Orpo => "datasets: [{path: DATASET, type: chat_template.argilla}]\nlearning_rate: 1.0e-6\nrl: orpo",
        Objective::Kto => "datasets: [{path: DATASET, type: chatml.ultra}]\nlearning_rate: 1.0e-6\nrl: kto\nremove_unused_columns: false",
        Objective::Grpo => "datasets: [{path: DATASET}]\nlearning_rate: 1.0e-6\nrl: grpo",
    });
    generation(scenario, out);
    if scenario.images.is_some() {
        out.line("processor_type: AutoProcessor\nskip_prepare_dataset: true\nremove_unused_columns: false");
        scenario.image_pixels.iter().for_each(|pixels| out.line(&format!("image_size: {}", pixels.sqrt())));
    }
    let sequence_length = if scenario.generates() { scenario.prompt_tokens() } else { scenario.sequence_length };
    let Scenario { micro_batch, gradient_accumulation, precision, .. } = *scenario;
    out.line(&format!(
        "sequence_len: {sequence_length}\nmicro_batch_size: {micro_batch}\ngradient_accumulation_steps: {gradient_accumulation}"
    ));
    out.line(&format!("bf16: {}\nfp16: {}", precision.is_bf16(), precision.plain() == Precision::Fp16));
    out.line(&format!("optimizer: {}", hugging_face::optimizer_name(scenario)));
    out.line(&format!("attn_implementation: {}", hugging_face::attention_name(scenario)));
    out.line(&match scenario.evaluation_batch {
        Some(batch) => format!("val_set_size: 0.05\neval_batch_size: {batch}"),
        None => "val_set_size: 0".into(),
    });
    checkpointing(scenario, out);
    plugins(scenario, out);
    weights(scenario, out);
    layout(scenario, out);
    out.command = "axolotl train config.yaml".into();
    out.note_if(scenario.world_size() > 1.0, &format!("Start it on {} GPUs.", scenario.world_size()));
    out.note_if(hugging_face::freezes_towers(scenario), MULTIMODAL_NOTE);
}

fn generation(scenario: &Scenario, out: &mut Text) {
    if !scenario.generates() {
        return;
    }
    let mut settings = vec![("trl.reward_funcs".to_owned(), "[REWARDS]".into())];
    for (key, value) in grpo::settings(scenario, reader::GRPO, (scenario.generator == Generator::Sleeping).into()) {
        settings.push(match key {
            // It has only the size of all the GPUs' batch.
            "steps_per_generation" => ("trl.generation_batch_size".into(), scenario.completions_at_once().into()),
            _ if key.contains('.') => (key.into(), value),
            _ => (format!("trl.{key}"), value),
        });
    }
    out.yaml(&settings);
}

fn checkpointing(scenario: &Scenario, out: &mut Text) {
    out.line_if(
        scenario.tiles_mlp(),
        &format!("tiled_mlp: true\ntiled_mlp_use_original_mlp: true\ntiled_mlp_num_shards: {}", scenario.mlp_tiles),
    );
    if scenario.offload_activations {
        // With adapters it asks for checkpointing, and then turns that off itself.
        return out.line("gradient_checkpointing: true\nactivation_offloading: true");
    }
    let policy = scenario.policies()[0];
    out.line(&format!("gradient_checkpointing: {}", policy != Policy::None));
    if policy == Policy::None {
        return;
    }
    out.line(&format!(
        "gradient_checkpointing_kwargs:\n  use_reentrant: {}",
        scenario.reentrant && policy == Policy::Full
    ));
    match (policy, scenario.layers().has_window()) {
        (Policy::Full, _) => {}
        (_, false) => out.line("selective_checkpointing: true"),
        (_, true) => out.line("selective_checkpointing:\n  save: [attention]\n  save_sliding_window: true"),
    }
    out.line_if(scenario.offload, "activation_offloading: hidden_states");
}

fn plugins(scenario: &Scenario, out: &mut Text) {
    let (has_liger, splits_experts) = (liger::is_used(scenario), scenario.expert_parallel > 1.0);
    out.line_if(has_liger || splits_experts, "plugins:");
    out.line_if(has_liger, "  - axolotl.integrations.liger.LigerPlugin");
    out.line_if(splits_experts, "  - axolotl.integrations.expert_parallel.ExpertParallelPlugin");
    out.line_if(
        liger::has_layer_kernels(scenario),
        "liger_rms_norm: true\nliger_rope: true\nliger_glu_activation: true",
    );
    out.line_if(scenario.loss == Loss::Fused, "liger_fused_linear_cross_entropy: true");
}

fn weights(scenario: &Scenario, out: &mut Text) {
    out.line_if(hugging_face::freezes_towers(scenario), "freeze_mm_modules: true");
    // Its schema has only these two.
    if let Some(config @ ("FineGrainedFP8Config" | "Mxfp4Config")) = checkpoint::dequantiser(scenario) {
        out.line(&format!(
            "model_quantization_config: {config}\nmodel_quantization_config_kwargs:\n  dequantize: true"
        ));
    }
    let Some(rank) = scenario.lora_rank else { return };
    let in_4bit = scenario.weight_dtype == Some(WeightType::Nf4);
    out.line(if in_4bit {
        "adapter: qlora\nload_in_4bit: true\nembeddings_skip_upcast: true"
    } else {
        "adapter: lora"
    });
    out.line_if(in_4bit && !scenario.double_quant, "bnb_config_kwargs:\n  bnb_4bit_use_double_quant: false");
    out.line_if(scenario.weight_dtype == Some(WeightType::Int8) && scenario.uses_bitsandbytes(), "load_in_8bit: true");
    let quantises_experts =
        scenario.quantise_experts && scenario.uses_bitsandbytes() && scenario.layers().has_experts();
    out.line_if(quantises_experts, "quantize_moe_experts: true");
    out.line(&format!("lora_r: {rank}\nlora_alpha: {rank}\nlora_dropout: {}", scenario.lora_dropout));
    if let Some(tables) = adapters::trained_table_names(scenario) {
        out.line(&format!("lora_modules_to_save: [{}]", tables.join(", ")));
    }
    out.line(&match adapters::target_names(scenario) {
        Some(names) => format!("lora_target_modules: [{}]", names.join(", ")),
        // Its own search finds no linear layer in GPT-2, and PEFT's does.
        None if scenario.model.is_one_of(&["gpt2"]) => "lora_target_modules: all-linear".into(),
        None => "lora_target_linear: true".into(),
    });
    let fuses = scenario.lora_kernels && scenario.takes_lora_kernels();
    out.line(&format!("lora_mlp_kernel: {fuses}\nlora_qkv_kernel: {fuses}\nlora_o_kernel: {fuses}"));
}

fn layout(scenario: &Scenario, out: &mut Text) {
    if scenario.uses_deepspeed() {
        out.line(&format!("deepspeed: {}", deepspeed::FILE));
        deepspeed::write(scenario, out);
    } else if scenario.uses_fsdp() {
        let (policy, reshards) = (fsdp::wrap_policy(scenario), scenario.reshard_after_forward);
        out.line(&format!(
            "fsdp_version: 2\nfsdp_config:\n  auto_wrap_policy: {policy}\n  reshard_after_forward: {reshards}"
        ));
        out.line_if(scenario.parameter_offload, "  offload_params: true");
        out.line_if(scenario.expert_parallel > 1.0, "  state_dict_type: FULL_STATE_DICT");
        let syncs = scenario.accumulates_under_fsdp() && scenario.sync_each_batch;
        out.line_if(syncs, "accelerator_config:\n  gradient_accumulation_kwargs:\n    sync_each_batch: true");
    }
    let Scenario { tensor_parallel, context_parallel, expert_parallel, .. } = *scenario;
    // The experts' GPUs are a dimension of their own there.
    let shards = if expert_parallel > 1.0 { scenario.replicas() / context_parallel / expert_parallel } else { 1.0 };
    for (key, size) in [
        ("tensor_parallel_size", tensor_parallel),
        ("context_parallel_size", context_parallel),
        ("expert_parallel_size", expert_parallel),
        ("dp_shard_size", shards),
    ] {
        out.line_if(size > 1.0, &format!("{key}: {size}"));
    }
}
