//! PEFT's adapter_config.json.

use super::hugging_face::reader::{self as common, DORA, ON_PARAMETERS, SOME_LAYERS, WHOLE_MODULES};
use super::reader::{Format, Reader};
use crate::common::code::Code;
use crate::common::files::Syntax;
use crate::estimator::scenario::{Key, LoraTargets};

pub const FORMAT: Format = Format {
    title: "PEFT",
    trainer: None,
    syntax: Syntax::Yaml,
    recognises: |file| file.has("peft_type"),
    read,
    finish: |reader, scenario| common::lora_targets(reader, "target_modules", scenario, LoraTargets::AllLinear),
};

fn read(reader: &mut Reader) {
    if reader.text("peft_type").is_some_and(|kind| !kind.eq_ignore_ascii_case("lora")) {
        reader.refuse(Code::UnknownValue, "peft_type", "is not LORA, the only kind of adapter that is estimated.");
    }
    reader.model("base_model_name_or_path");
    reader.copy_size_or("r", Key::LoraRank, 8);
    reader.copy("lora_dropout", Key::LoraDropout);
    reader.leaves_out_any(&[
        (&["use_dora"], DORA),
        (&["modules_to_save", "trainable_token_indices"], WHOLE_MODULES),
        (&["layers_to_transform", "rank_pattern", "layer_replication", "exclude_modules"], SOME_LAYERS),
        (&["target_parameters"], ON_PARAMETERS),
    ]);
}
