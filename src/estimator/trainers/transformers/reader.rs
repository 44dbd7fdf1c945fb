//! A script for transformers, or the command that starts one with Trainer's flags.

use crate::common::code::Code;
use crate::common::files::{ConfigFile, PROGRAM};
use crate::common::words::quoted;
use crate::estimator::scenario::{Key, Mode, Scenario, Trainer};
use crate::estimator::trainers::findings::Question;
use crate::estimator::trainers::hugging_face::loading::{self, DTYPES, Defaults};
use crate::estimator::trainers::reader::{Format, Reader};
use crate::estimator::trainers::scripts::{BACKWARD, GENERATION, LOADER, TRAINER, TRAINING_ARGUMENTS};
use crate::estimator::trainers::{liger, schema, trl};

pub const FORMAT: Format = Format {
    title: "transformers",
    trainer: Some(Trainer::Transformers),
    schema: &[trl::reader::KEYS, schema::TRAINER, schema::FSDP],
    recognises,
    read,
    finish,
};

/// Trainer has no length of its own, so each script names one.
const LENGTHS: [&str; 7] =
    ["max_length", "model_max_length", "max_seq_length", "block_size", "max_seq_len", "seq_length", "max_len"];
const SIGNS: [&str; 6] =
    [LOADER, TRAINER, TRAINING_ARGUMENTS, "model_name_or_path", "per_device_train_batch_size", "use_peft"];

fn recognises(file: &ConfigFile) -> bool {
    !file.is_yaml() && file.has_any(&SIGNS) || file.program().ends_with(".py")
}

fn defaults(reader: &Reader) -> Defaults {
    Defaults { checkpoints: false, is_mixed: false, loads_fp32: !loading::loads_as_saved(reader) }
}

fn read(reader: &mut Reader) {
    if !SIGNS.iter().any(|path| reader.has(path)) {
        let reason = format!(
            "is {}, whose settings the command does not give. Give that script, or its config, too.",
            quoted(reader.file(PROGRAM).program())
        );
        return reader.refuse(Code::MissingKey, PROGRAM, &reason);
    }
    let trains = [TRAINER, TRAINING_ARGUMENTS, BACKWARD, PROGRAM, "use_peft"].iter().any(|path| reader.has(path));
    if !trains && reader.has(GENERATION) {
        return loading::read_for_generation(reader);
    }
    reader.copy_size(reader.either(&LENGTHS), Key::SequenceLength);
    if reader.has(BACKWARD) && !reader.has(TRAINER) {
        reader.does_not_count(BACKWARD, "what a loop of your own does otherwise than Trainer");
    }
    if reader.files[0].is_script()
        && !reader.has(TRAINING_ARGUMENTS)
        && !reader.has("per_device_train_batch_size")
        && !reader.has(TRAINER)
    {
        let text = "How many sequences are in a batch? The script has none of Trainer's arguments.";
        reader.found.missing.push(Question::new(Key::MicroBatch, text));
    }
    loading::read(reader, defaults(reader));
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    if scenario.mode == Mode::Prefill {
        return;
    }
    loading::finish(reader, scenario, defaults(reader));
    if !DTYPES.iter().any(|path| reader.has(path)) && !scenario.uses_zero() && !scenario.uses_bitsandbytes() {
        let text = match defaults(reader).loads_fp32 {
            true => "In which type does the script load the model? These figures are for fp32, which takes the most.",
            false => {
                "Which transformers is it? These figures are for release 5, which loads the checkpoint's own type. Earlier ones load fp32."
            }
        };
        reader.found.assumed.push(Question::new(Key::Precision, text));
    }
    if reader.is_on("use_liger_kernel") && liger::patches(scenario) {
        reader.set(Key::Kernels, "liger", "use_liger_kernel");
        let fuses = liger::has_fused_loss(scenario)
            && reader.switch("liger_kernel_config.fused_linear_cross_entropy") != Some(false);
        reader.set(Key::Loss, if fuses { "fused" } else { "plain" }, "use_liger_kernel");
    }
}
