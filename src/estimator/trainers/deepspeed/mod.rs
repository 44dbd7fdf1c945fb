//! DeepSpeed 0.20.3's configuration, for the trainers that pass one on.

pub(super) mod reader;

use super::run::StartedRun;
use super::text::Text;
use crate::common::json::Json;
use crate::estimator::scenario::{Optimizer, Scenario};

pub const FILE: &str = "deepspeed.json";

pub fn restrict(run: &mut StartedRun) {
    if !run.scenario.uses_deepspeed() {
        return;
    }
    if !run.scenario.precision.is_mixed() {
        run.has_precision(run.scenario.precision.with_master_copy());
    }
    if run.scenario.optimizer_offload {
        run.has_only_optimizers(&[Optimizer::Adamw, Optimizer::AdamwForeach], " on the host");
    }
    // It flattens the weights, which the optimizers that work on matrices cannot take.
    let elementwise = [Optimizer::Adamw, Optimizer::AdamwForeach, Optimizer::Adamw8bit, Optimizer::Sgd];
    run.has_only_optimizers(&elementwise, " under DeepSpeed");
    run.lacks_tensor_parallel("tensor parallel under DeepSpeed");
    run.lacks("context parallel under DeepSpeed", |s| s.context_parallel = 1.0);
    run.lacks("expert parallel under DeepSpeed", |s| s.expert_parallel = 1.0);
    run.lacks_if(|s| s.zero_stage == 3, "quantised weights under DeepSpeed's ZeRO 3", |s| s.weight_dtype = None);
    run.lacks("the k-bit upcast under DeepSpeed", |s| s.kbit_upcast = false);
}

pub fn write(scenario: &Scenario, out: &mut Text) {
    let auto = || Json::from("auto");
    let host = || Json::object([("device", "cpu".into()), ("pin_memory", true.into())]);
    // Overlapping would take a second bucket.
    let mut zero = Json::object([("stage", scenario.zero_stage.into()), ("overlap_comm", false.into())]);
    zero.set("reduce_bucket_size", scenario.bucket_values.into());
    if scenario.optimizer_offload {
        zero.set("offload_optimizer", host());
    }
    if scenario.parameter_offload {
        zero.set("offload_param", host());
    }
    if scenario.zero_stage == 3 {
        zero.set("stage3_gather_16bit_weights_on_model_save", true.into());
    }
    let config = Json::object([
        ("train_micro_batch_size_per_gpu", auto()),
        ("gradient_accumulation_steps", auto()),
        ("gradient_clipping", auto()),
        ("bf16", Json::object([("enabled", auto())])),
        ("fp16", Json::object([("enabled", auto())])),
        ("zero_allow_untested_optimizer", true.into()),
        ("zero_optimization", zero),
    ]);
    out.files.insert(FILE, config.pretty());
}
