//! A run of Trainer or TRL as settings alone, from which the diffs of their configs, commands and scripts follow.

use super::{adapters, images};
use crate::estimator::scenario::{Loss, Objective, Policies, Policy, Scenario, Trainer, WeightType};
use crate::estimator::trainers::python::loader::compute_dtype;
use crate::estimator::trainers::text::Text;
use crate::estimator::trainers::{accelerate, deepspeed, hugging_face, liger, python, trl};

/// The trainer's own file and accelerate's. None for a run that takes code, as our usual text for these trainers is.
pub fn files(scenario: &Scenario) -> Option<Vec<(&'static str, String)>> {
    let is_as_loaded =
        scenario.weight_dtype.is_none() && !scenario.unpacks_checkpoint() || scenario.follows_checkpoint();
    let has_weights = is_as_loaded || scenario.uses_bitsandbytes() || !scenario.has_frozen_weights();
    let has_settings = match scenario.trainer {
        Trainer::Trl => trl::checkpointing(scenario).is_some(),
        // Its one switch for Liger turns on the loss and the layers' kernels together.
        _ => {
            python::policies::has_switch(scenario)
                && scenario.loss != Loss::Chunked
                && (scenario.loss == Loss::Fused) == liger::has_layer_kernels(scenario)
        }
    };
    let freezes_tower = scenario.vision().is_some() && !scenario.train_tower && images::trains_by_default(scenario);
    if !has_settings || freezes_tower || scenario.splits_layers() || !has_weights {
        return None;
    }
    let Scenario { sequence_length, micro_batch, gradient_accumulation, precision, .. } = *scenario;
    let (mut out, is_mixed) = (Text::default(), hugging_face::is_mixed_precision(scenario) || scenario.kbit_upcast);
    out.line_if(!scenario.generates(), &format!("max_length: {sequence_length}"));
    out.line(&format!(
        "model_name_or_path: MODEL\nper_device_train_batch_size: {micro_batch}\n\
         gradient_accumulation_steps: {gradient_accumulation}"
    ));
    out.yaml(&trl::objective_keys(scenario.objective));
    match scenario.objective {
        Objective::Sft => {}
        Objective::Dpo | Objective::Orpo | Objective::Kto => out.line("disable_dropout: false"),
        Objective::Grpo => out.yaml(&trl::grpo_settings(scenario)),
    }
    if let Some(pixels) = scenario.image_pixels {
        out.line(&format!("max_pixels: {pixels}"));
    }
    match scenario.evaluation_batch {
        Some(batch) => out.line(&format!("eval_strategy: epoch\nper_device_eval_batch_size: {batch}")),
        None => out.line("eval_strategy: 'no'"),
    }
    let dtype = if precision.is_autocast() { "float32" } else { compute_dtype(precision) };
    out.line(&format!("dtype: {dtype}"));
    out.line(&format!("bf16: {}\nfp16: {}", is_mixed && precision.is_bf16(), is_mixed && !precision.is_bf16()));
    out.line(&format!("optim: {}", hugging_face::optimizer_name(scenario)));
    out.line(&format!("attn_implementation: {}", hugging_face::attention_name(scenario)));
    out.line(&format!("gradient_checkpointing: {}", scenario.policy != Policies::Named(Policy::None)));
    out.line(&format!(
        "gradient_checkpointing_kwargs:\n  use_reentrant: {}\n  every_n_layers: {}\n  offload: {}\n  selective: {}",
        scenario.reentrant,
        scenario.every_n_layers,
        scenario.offload,
        scenario.policy == Policies::Named(Policy::KeepAttention)
    ));
    let checkpoints = scenario.policy != Policies::Named(Policy::None);
    out.line_if(scenario.kbit_upcast, &format!("kbit_upcast: true\nuse_gradient_checkpointing: {checkpoints}"));
    out.line_if(liger::has_layer_kernels(scenario), "use_liger_kernel: true");
    let syncs = scenario.accumulates_under_fsdp() && scenario.sync_each_batch;
    out.line_if(syncs, "accelerator_config:\n  gradient_accumulation_kwargs:\n    sync_each_batch: true");
    if accelerate::names_deepspeed_file(scenario) {
        deepspeed::write(scenario, &mut out);
    }
    if let Some(rank) = scenario.lora_rank {
        let list = |names: Vec<&str>| format!("[{}]", names.join(", "));
        let targets = adapters::target_names(scenario).map_or("all-linear".into(), list);
        if let Some(tables) = adapters::trained_table_names(scenario) {
            out.line(&format!("lora_modules_to_save: {}", list(tables)));
        }
        out.line_if(
            scenario.has_4bit_under_fsdp() && scenario.shard_quantised,
            &format!("bnb_4bit_quant_storage: {dtype}"),
        );
        out.line(&format!(
            "use_peft: true\nlora_r: {rank}\nlora_dropout: {}\nlora_target_modules: {targets}",
            scenario.lora_dropout
        ));
        let in_4bit = format!("load_in_4bit: true\nuse_bnb_nested_quant: {}", scenario.double_quant);
        out.line_if(scenario.weight_dtype == Some(WeightType::Nf4), &in_4bit);
        out.line_if(
            scenario.weight_dtype == Some(WeightType::Int8) && scenario.uses_bitsandbytes(),
            "load_in_8bit: true",
        );
    }
    let launcher = ("accelerate.yaml", accelerate::text(scenario));
    Some([("config.yaml", out.code), launcher].into_iter().chain(out.files).collect())
}
