//! Every key that a program's file may have. Each list has three sections:
//!
//! - `[read]`: a reader counts the key, or says what it counts in its place;
//! - `[harmless]`: it does not raise the memory that a run needs;
//! - `[not counted]`: it may. Each line has some keys, and after a colon what they turn on.
//!
//! A key of the last kind, or one that is in no list, makes the verdict unknown. A `*` at the start or the end of a
//! harmless key stands for anything. The keys within a mapping are checked if any of them is listed, with a dot.

use std::collections::HashSet;

use itertools::Itertools;

use super::reader::{Format, Reader};
use crate::common::code::Code;
use crate::common::files::MORE_SETTINGS;
use crate::common::json::Json;
use crate::common::spelling::matches_any;
use crate::estimator::scenario::Trainer;

pub const ACCELERATE: &str = include_str!("accelerate.txt");
pub const DEEPSPEED: &str = include_str!("deepspeed.txt");
pub const PEFT: &str = include_str!("peft.txt");
/// transformers' `TrainingArguments`.
pub const TRAINER: &str = include_str!("trainer.txt");
/// The keys of `fsdp_config`, which several programs have.
pub const FSDP: &str = include_str!("fsdp.txt");

/// A key that shares this much of its spelling with one that is read was probably meant to be that one.
const LEAST_LIKENESS: f64 = 0.68;

#[derive(Default)]
struct Schema {
    read: Vec<&'static str>,
    known: HashSet<&'static str>,
    patterns: Vec<&'static str>,
    not_counted: Vec<(Vec<&'static str>, &'static str)>,
}

impl Schema {
    fn of(lists: &[&'static str]) -> Self {
        let mut schema = Self::default();
        for list in lists {
            let (read, rest) = list.split_once("[harmless]").expect("a list has this section");
            let (harmless, not_counted) = rest.split_once("[not counted]").expect("a list has this section");
            schema.read.extend(read.split_whitespace().skip(1));
            let (patterns, whole): (Vec<_>, Vec<_>) = harmless.split_whitespace().partition(|key| key.contains('*'));
            schema.patterns.extend(patterns);
            schema.known.extend(whole);
            let lines = not_counted.lines().filter_map(|line| line.split_once(": "));
            schema.not_counted.extend(lines.map(|(keys, words)| (keys.split(' ').collect(), words)));
        }
        schema.known.extend(schema.read.iter().chain(schema.not_counted.iter().flat_map(|(keys, _)| keys)));
        schema
    }

    fn has(&self, path: &str) -> bool {
        // FSDP's keys come with and without this start.
        self.known.contains(&path.replace(".fsdp_", ".")[..]) || matches_any(&self.patterns, path)
    }

    /// The paths of a mapping's keys, and of those within it that are listed one by one.
    fn paths(&self, prefix: &str, mapping: &Json) -> Vec<String> {
        let of_member = |(key, value): &(String, Json)| {
            let (path, inner) = (format!("{prefix}{key}"), format!("{prefix}{key}."));
            // A key that has slipped under a name or a path is lost to the trainer.
            let is_no_mapping = matches_any(&["*_dir", "*_path", "*_id", "*_name", "*_checkpoint", "wandb_*"], key);
            let is_listed =
                value.is_object() && (is_no_mapping || self.read.iter().any(|known| known.starts_with(&inner)));
            [path].into_iter().chain(if is_listed { self.paths(&inner, value) } else { Vec::new() })
        };
        mapping.members().iter().flat_map(of_member).collect()
    }

    fn meant_by(&self, key: &str) -> Option<&'static str> {
        let likeness = |known: &str| strsim::normalized_damerau_levenshtein(last_part(known), last_part(key));
        let nearest = self.read.iter().copied().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
        nearest.filter(|known| likeness(known) >= LEAST_LIKENESS)
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

/// Notes the file's keys that its reader does not count.
pub fn check(reader: &mut Reader, format: &Format) {
    if format.schema.is_empty() {
        return;
    }
    let (schema, title) = (Schema::of(format.schema), format.title);
    for (paths, words) in &schema.not_counted {
        reader.does_not_count_any(&[(paths, words)]);
    }
    if reader.has(MORE_SETTINGS) {
        reader.does_not_count(MORE_SETTINGS, "settings that the text takes from elsewhere");
    }
    // By custom, these hold what anchors refer to. Those with `@` are our own.
    let is_an_aside = |path: &String| path.starts_with(['_', '.', '@']) || path.starts_with("x-");
    let paths: Vec<String> = reader.files.iter().flat_map(|file| schema.paths("", &file.value)).unique().collect();
    for path in paths.iter().filter(|path| !schema.has(path) && !is_an_aside(path)) {
        let file = reader.file(path);
        let whole =
            schema.read.iter().find(|whole| whole.starts_with(path) && path.len() > 4 && takes_abbreviations(format));
        match (whole.filter(|_| file.is_command()), schema.meant_by(path)) {
            (Some(whole), _) => {
                let whole = file.spelling(path) + &whole[path.len()..].replace('_', "-");
                reader.refuse(Code::UnknownKey, path, &format!("may be short for {whole}. Write it in full."));
            }
            (None, Some(meant)) if file.all(path).iter().any(|value| **value != Json::Null) => {
                let meant = file.spelling(meant);
                reader.does_not_count(path, &format!("a key that {title} does not have (perhaps {meant} was meant)"));
            }
            _ if reader.is_set(path) => {
                reader.does_not_count(path, &format!("a key that {title} is not known to have"))
            }
            _ => {}
        }
    }
    reader.does_not_count_unknown_values();
}

/// The servers take any start of a flag that is unique, and which are depends on their release.
fn takes_abbreviations(format: &Format) -> bool {
    matches!(format.trainer, Some(Trainer::Vllm | Trainer::Sglang))
}
