//! Settings that Axolotl's own validation refuses. They are refused here too, so that no diff leads to them.

use crate::common::code::Code;
use crate::estimator::scenario::Key;
use crate::estimator::trainers::reader::Reader;

pub fn check(reader: &mut Reader) {
    checkpointing(reader);
    kernels(reader);
    weights(reader);
    evaluation(reader);
    if reader.size("expert_parallel_size") > Some(1.0) && !reader.names("plugins").concat().contains("ExpertParallel") {
        reader.refuse(Code::MissingKey, "expert_parallel_size", "needs ExpertParallelPlugin among the plugins.");
    }
}

fn checkpointing(reader: &mut Reader) {
    let has_none = reader.found.get(Key::Policy).is_some_and(|policy| policy.value.plain() == "none");
    let is_off = has_none && reader.found.get(Key::OffloadActivations).is_none();
    let is_selective = reader.is_set("selective_checkpointing");
    if is_off && (is_selective || reader.is_set("activation_offloading")) {
        let reason = "is off, and Axolotl needs it for activation_offloading and selective_checkpointing.";
        reader.refuse(Code::MissingKey, "gradient_checkpointing", reason);
    }
    if is_selective && reader.is_on("gradient_checkpointing_kwargs.use_reentrant") {
        reader.refuse(Code::UnknownValue, "selective_checkpointing", "needs use_reentrant: false.");
    }
}

fn kernels(reader: &mut Reader) {
    let losses =
        ["cut_cross_entropy", "chunked_cross_entropy", "liger_cross_entropy", "liger_fused_linear_cross_entropy"];
    if let [first, second, ..] = Vec::from_iter(losses.into_iter().filter(|path| reader.is_on(path)))[..] {
        reader.refuse(Code::DuplicateKey, second, &format!("is on, and so is {first}. Axolotl takes only one."));
    }
    let keeps_own_mlp = reader.is_on("tiled_mlp_use_original_mlp");
    if reader.is_on("liger_glu_activation") && reader.is_on("tiled_mlp") && !keeps_own_mlp {
        reader.refuse(Code::MissingKey, "tiled_mlp", "needs tiled_mlp_use_original_mlp beside liger_glu_activation.");
    }
}

fn weights(reader: &mut Reader) {
    if reader.is_on("quantize_moe_experts") && reader.is_on("lora_target_linear") {
        let reason = "is on, and Axolotl refuses it beside quantize_moe_experts. List lora_target_modules.";
        reader.refuse(Code::DuplicateKey, "lora_target_linear", reason);
    }
    let is_split = reader.is_set("fsdp_config") || reader.exceeds("tensor_parallel_size", 1.0);
    if is_split && reader.text("optimizer").is_some_and(|name| ["adamw_8bit", "adamw_bnb_8bit"].contains(&&name[..])) {
        reader.refuse(
            Code::UnknownValue,
            "optimizer",
            "does not take sharded weights in Axolotl. Use adamw_torch_8bit.",
        );
    }
}

fn evaluation(reader: &mut Reader) {
    let holds_none_out = reader.value("val_set_size").is_some() && !reader.is_set("val_set_size");
    let is_off = reader.value("eval_strategy").is_some() && !reader.is_set("eval_strategy");
    if holds_none_out && !is_off && !reader.is_set("test_datasets") {
        for path in ["eval_steps", "eval_strategy"] {
            if reader.is_set(path) {
                reader.refuse(Code::UnknownValue, path, "is set, and Axolotl refuses it beside val_set_size: 0.");
            }
        }
    }
}
