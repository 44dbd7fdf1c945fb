//! The settings that several trainers pass on to transformers and PEFT under the same names.

use super::{fsdp, half_precision};
use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::words::quoted;
use crate::estimator::scenario::{Attention, Key, Optimizer, Precision, Scenario, WeightType};
use crate::estimator::trainers::deepspeed;
use crate::estimator::trainers::reader::Reader;

/// Trainer's own.
const MICRO_BATCH: u32 = 8;

pub fn batch(reader: &mut Reader) {
    reader.copy_size_or("per_device_train_batch_size", Key::MicroBatch, MICRO_BATCH);
    reader.copy_size_or("gradient_accumulation_steps", Key::GradientAccumulation, 1);
}

/// Trainer's, for a run that has data to evaluate on. It evaluates during training, or with `do_eval` at the end.
pub fn evaluation(reader: &mut Reader) {
    let strategy = reader.either(&["eval_strategy", "evaluation_strategy"]);
    if [strategy, "eval_on_start", "do_eval"].map(|path| reader.is_set(path)).contains(&true) {
        reader.copy_size_or("per_device_eval_batch_size", Key::EvaluationBatch, MICRO_BATCH);
    }
}

/// Trainer's arguments that have one meaning wherever they stand.
pub fn arguments(reader: &mut Reader) {
    reader.copy_switch("accelerator_config.gradient_accumulation_kwargs.sync_each_batch", Key::SyncEachBatch);
    deepspeed::reader::named_by(reader, "deepspeed");
    reader.leaves_out_any(&[
        (&["torch_compile"], "torch.compile, which fuses operators and usually takes less"),
        (&["auto_find_batch_size"], "the trainer lowers the micro-batch until it fits"),
    ]);
}

/// What those arguments say once the model and the layout are known.
pub fn finish(reader: &mut Reader, scenario: &Scenario) {
    fsdp::finish(reader, scenario);
    deepspeed::reader::finish(reader, scenario, "deepspeed.");
}

pub fn optimizer(reader: &mut Reader, path: &str) {
    reader.asks(Key::Optimizer, path);
    let Some(name) = reader.text(path) else { return reader.default(Key::Optimizer, Optimizer::Adamw.name()) };
    let nearest = match (name.contains("paged"), name.contains("8bit") || name.contains("4bit") || name.contains("fp8"))
    {
        (true, true) => Optimizer::PagedAdamw8bit,
        (true, false) => Optimizer::PagedAdamw,
        (false, true) => Optimizer::Adamw8bit,
        (false, false) => Optimizer::Adamw,
    };
    let known = Optimizer::spelt(&name).filter(|&known| known != Optimizer::None);
    if known.is_none() {
        // These keep more than AdamW's two moments.
        if ["shampoo", "soap", "ademamix", "adan", "grok", "came", "anyprecision"]
            .iter()
            .any(|kind| name.contains(kind))
        {
            reader.does_not_count(path, "an optimizer with more state than AdamW");
        } else {
            reader.leaves_out(path, &format!("this optimizer, which is counted as {nearest}"));
        }
    }
    reader.set(Key::Optimizer, known.unwrap_or(nearest).name(), path);
}

pub fn attention(reader: &mut Reader, path: &str) {
    reader.asks(Key::Attention, path);
    let Some(name) = reader.text(path) else { return };
    let known = Attention::spelt(&name).or(name.contains("flash").then_some(Attention::Flash));
    if known.is_none() {
        reader.leaves_out(path, "this attention kernel, which is counted as flash");
    }
    reader.set(Key::Attention, known.unwrap_or(Attention::Flash).name(), path);
}

pub fn bitsandbytes(reader: &mut Reader) {
    for (path, weight_type) in [("load_in_4bit", WeightType::Nf4), ("load_in_8bit", WeightType::Int8)] {
        if reader.decides(Key::WeightDtype, path) {
            reader.set(Key::WeightDtype, weight_type.name(), path);
        }
    }
}

/// The 16-bit type that `bf16` or `fp16` turns on, with that key.
pub fn half(reader: &mut Reader) -> Option<(Precision, &'static str)> {
    let (bf16, fp16) = (reader.is_on("bf16"), reader.is_on("fp16"));
    if bf16 && fp16 {
        reader.refuse(Code::DuplicateKey, "fp16", "is on, and so is bf16. Keep one.");
    }
    (bf16 || fp16).then_some(if bf16 { (Precision::Bf16, "bf16") } else { (Precision::Fp16, "fp16") })
}

pub fn half_or_default(reader: &mut Reader, scenario: &Scenario) -> (Precision, &'static str) {
    half(reader).unwrap_or((half_precision(scenario), "bf16"))
}

pub fn refuse_objective(reader: &mut Reader, path: &str) {
    let value = reader.value(path).map_or(String::new(), Json::plain);
    let reason = format!("is {}. Only supervised training, DPO, GRPO, ORPO and KTO are estimated.", quoted(&value));
    reader.refuse(Code::UnsupportedFile, path, &reason);
}
