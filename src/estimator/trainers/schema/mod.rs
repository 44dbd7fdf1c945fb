//! Every key that a program's file may have. Each list has three sections:
//!
//! - `[read]`: a reader counts the key, or says what it counts in its place;
//! - `[harmless]`: it does not raise the memory that a run needs;
//! - `[not counted]`: it may. Each line has some keys, and after a colon what they turn on.
//!
//! A key of the last kind, or one that is in no list, makes the verdict unknown.

use std::collections::HashSet;

use super::reader::{Format, Reader};
use crate::common::json::Json;

pub const ACCELERATE: &str = include_str!("accelerate.txt");
pub const AXOLOTL: &str = include_str!("axolotl.txt");
pub const DEEPSPEED: &str = include_str!("deepspeed.txt");
pub const LLAMA_FACTORY: &str = include_str!("llama_factory.txt");
pub const PEFT: &str = include_str!("peft.txt");
/// transformers' `TrainingArguments`.
pub const TRAINER: &str = include_str!("trainer.txt");
pub const TRL: &str = include_str!("trl.txt");

/// The one object whose keys are listed too.
const NESTED: &str = "zero_optimization";
/// A key that shares this much of its spelling with one that is read was probably meant to be that one.
const LEAST_LIKENESS: f64 = 0.68;

#[derive(Default)]
struct Schema {
    read: Vec<&'static str>,
    known: HashSet<&'static str>,
    not_counted: Vec<(Vec<&'static str>, &'static str)>,
}

impl Schema {
    fn of(lists: &[&'static str]) -> Self {
        let mut schema = Self::default();
        for list in lists {
            let (read, rest) = list.split_once("[harmless]").expect("a list has this section");
            let (harmless, not_counted) = rest.split_once("[not counted]").expect("a list has this section");
            schema.read.extend(read.split_whitespace().skip(1));
            schema.known.extend(harmless.split_whitespace());
            let lines = not_counted.lines().filter_map(|line| line.split_once(": "));
            schema.not_counted.extend(lines.map(|(keys, words)| (keys.split(' ').collect(), words)));
        }
        schema.known.extend(schema.read.iter().chain(schema.not_counted.iter().flat_map(|(keys, _)| keys)));
        schema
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
    let (schema, file) = (Schema::of(format.schema), &reader.file.value);
    for (paths, words) in &schema.not_counted {
        reader.does_not_count_any(&[(paths, words)]);
    }
    let nested =
        file.get(NESTED).map(Json::members).unwrap_or_default().iter().map(|(key, _)| format!("{NESTED}.{key}"));
    // By custom, these hold what anchors refer to.
    let is_an_aside = |key: &String| key.starts_with(['_', '.']) || key.starts_with("x-");
    let keys = file.members().iter().map(|(key, _)| key.clone()).chain(nested);
    for key in keys.filter(|key| !schema.known.contains(&key[..]) && !is_an_aside(key)) {
        let title = format.title;
        match schema.meant_by(&key) {
            Some(meant) if reader.file.all(&key).iter().any(|value| **value != Json::Null) => {
                reader.does_not_count(&key, &format!("a key that {title} does not have (perhaps {meant} was meant)"));
            }
            None if reader.is_set(&key) => reader.does_not_count(&key, &format!("a key that is not known of {title}")),
            _ => {}
        }
    }
}
