use crate::common::files::Syntax;
use crate::common::json::Json;
use crate::common::words::quoted;
use crate::estimator::scenario::Key;
use crate::estimator::trainers::reader::{Format, Reader};

pub const FORMAT: Format = Format {
    title: "DeepSpeed",
    trainer: None,
    syntax: Syntax::Yaml,
    recognises: |file| file.has_any(&["zero_optimization", "train_micro_batch_size_per_gpu", "train_batch_size"]),
    read: |reader| read(reader, ""),
    finish: |_, _| {},
};

/// Its default, in values, which is what the estimate has.
const BUCKET: f64 = 5e8;

/// A trainer's key holds either this configuration or its file's name.
pub fn named_by(reader: &mut Reader, path: &str) {
    match reader.value(path) {
        None | Some(Json::Bool(false)) => {}
        Some(Json::Object(_)) => read(reader, &format!("{path}.")),
        Some(name) => {
            reader.found.deepspeed_file = Some(format!("{} names {}", reader.origin(path), quoted(&name.plain())))
        }
    }
}

fn read(reader: &mut Reader, prefix: &str) {
    let zero = |name: &str| format!("{prefix}zero_optimization.{name}");
    reader.set(Key::Deepspeed, true, &format!("{prefix}zero_optimization"));
    reader.copy(&zero("stage"), Key::ZeroStage);
    reader.default(Key::ZeroStage, 0u32);
    offloads(reader, &zero("offload_optimizer.device"), Key::OptimizerOffload);
    offloads(reader, &zero("offload_param.device"), Key::ParameterOffload);
    if reader.is_on(&zero("cpu_offload")) {
        reader.set(Key::OptimizerOffload, true, &zero("cpu_offload"));
    }
    reader.copy_size(&format!("{prefix}train_micro_batch_size_per_gpu"), Key::MicroBatch);
    reader.copy_size(&format!("{prefix}gradient_accumulation_steps"), Key::GradientAccumulation);
    if reader.size(&zero("reduce_bucket_size")).is_some_and(|values| values != BUCKET) {
        reader.leaves_out(&zero("reduce_bucket_size"), "this size of bucket; 5e8 values are counted");
    }
    reader.leaves_out_any(&[
        (&[&zero("overlap_comm")], "the further buckets that overlapping takes"),
        (
            &[&zero("zero_quantized_weights"), &zero("zero_quantized_gradients"), &zero("mics_shard_size")],
            "ZeRO++ and MiCS",
        ),
        (&[&format!("{prefix}optimizer.type")], "DeepSpeed's own optimizer; the trainer's is counted"),
        (&[&format!("{prefix}tensor_parallel"), &format!("{prefix}compile")], "this feature of DeepSpeed"),
    ]);
}

pub fn offloads(reader: &mut Reader, path: &str, key: Key) {
    if reader.is_set(path) {
        reader.set(key, true, path);
    }
}
