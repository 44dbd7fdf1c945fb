//! Messages name keys and presets as files do. Beside a form, they name them as the form does.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::audit::record::fields::FIELDS;
use crate::common::code::Code;
use crate::common::problem::Problem;
use crate::common::repair::Repair;
use crate::estimator::gpu;
use crate::estimator::model::catalogue;
use crate::estimator::scenario::Key;

/// What stands in quotes is the user's own. A flag, a path or an address is one word with its dashes and slashes.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""[^"]*"|[\w/-](?:[\w./-]*\w)?"#).expect("a valid pattern"));

fn label(key: &str) -> Option<&'static str> {
    let of_record = || FIELDS.iter().find(|field| field.key == key).map(|field| field.label);
    // A label's unit comes after a comma.
    Key::named(key).map(|key| key.description().label).or_else(of_record)?.split(", ").next()
}

/// `field` is the key that the text is about, if any. It may be a plain word, such as `model`.
pub fn in_form_words(text: &str, field: &str) -> String {
    let reworded = |found: &Captures| {
        let (word, is_first) = (&found[0], found.get_match().start() == 0);
        let is_key = word.contains('_') || is_first && word == field || ["gpu", "gpus", "observedAt"].contains(&word);
        let is_id = word.contains(|character: char| character.is_ascii_digit());
        let title = || catalogue::title(word).filter(|_| catalogue::is_name(word)).unwrap_or(gpu::title(word));
        label(word).filter(|_| is_key).unwrap_or(if is_id { title() } else { word }).to_owned()
    };
    WORD.replace_all(text, reworded).into()
}

/// A key that is misspelt or stands twice has no field to go by.
fn is_about_spelling(problem: &Problem) -> bool {
    let renames = |repair: &Repair| matches!(repair, Repair::Rename(..) | Repair::Replace(..));
    [Code::UnknownKey, Code::DuplicateKey].contains(&problem.code) || problem.repairs.iter().any(renames)
}

pub fn for_form(problem: Problem) -> Problem {
    match is_about_spelling(&problem) {
        true => problem,
        false => Problem { message: in_form_words(&problem.message, &problem.field), ..problem },
    }
}

pub fn repair_label(repair: &Repair) -> String {
    match repair {
        Repair::Set(..) | Repair::Remove(_) => in_form_words(&repair.label(), ""),
        _ => repair.label(),
    }
}

#[cfg(test)]
mod tests {
    use super::in_form_words;

    #[test]
    fn keys_and_presets_are_reworded_and_the_users_own_text_is_not() {
        for (text, field, words) in [
            (
                "latency_budget_ms must be a number, but is \"lora_rank\".",
                "",
                "Latency budget must be a number, but is \"lora_rank\".",
            ),
            ("model cannot be that model.", "model", "Model cannot be that model."),
            ("Is it like llama-3.2-1b, on h100-sxm?", "", "Is it like Llama 3.2 1B, on H100 SXM?"),
            (
                "Give --max_num_seqs in org/llama-3.2-1b/config.json.",
                "",
                "Give --max_num_seqs in org/llama-3.2-1b/config.json.",
            ),
            ("It needs total_vram_gb.", "", "It needs GPU memory."),
        ] {
            assert_eq!(in_form_words(text, field), words);
        }
    }
}
