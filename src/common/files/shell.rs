//! The flags of a command line or a launch script. Variables that the text itself sets once are filled in.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Place;
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;

/// A longer value is a list of flags, which is read where it is set.
const LONGEST_VARIABLE: usize = 300;

/// A flag of this name stands for those that the text takes from elsewhere.
pub const UNKNOWN_FLAGS: &str = "a variable";

/// Words that only the command which starts a run has.
const LAUNCHES: [&str; 7] =
    ["vllm serve", "vllm.entrypoints", "vllm-openai", "torchrun", "pretrain_", "--seq-length", "--micro-batch-size"];

const SHORT_FLAGS: [(&str, &str); 5] = [
    ("-tp", "--tensor-parallel-size"),
    ("-pp", "--pipeline-parallel-size"),
    ("-dp", "--data-parallel-size"),
    ("-ep", "--enable-expert-parallel"),
    ("-q", "--quantization"),
];

/// A flag's long name, spelt with dashes. None if the word is not a flag.
fn flag(word: &str) -> Option<String> {
    let is_flag = word.starts_with('-') && word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic());
    let long = SHORT_FLAGS.iter().find(|(short, _)| *short == word).map_or(word, |(_, long)| long);
    // vLLM writes the keys of a flag's JSON after a dot.
    is_flag.then(|| long.split('.').next().unwrap_or(long).replace('_', "-"))
}

/// `vllm serve` counts as a flag, so that the words after it are found.
pub(super) fn parse(text: &str) -> Result<(Json, Vec<Place>), Problem> {
    let text = &without_other_commands(text);
    let words = words(text)?;
    let mut flags: Vec<(String, Vec<Json>)> = Vec::new();
    if words.iter().any(|word| is_unknown_list(word, text)) {
        flags.push((UNKNOWN_FLAGS.into(), Vec::new()));
    }
    for word in with_variables(words) {
        let (name, value) = word.split_once('=').map_or((&word[..], None), |(name, value)| (name, Some(value)));
        match flag(name) {
            Some(flag) => flags.push((flag, value.map(Json::typed).into_iter().collect())),
            None if word == "serve" => flags.push((word, Vec::new())),
            None => flags.last_mut().into_iter().for_each(|(_, values)| values.push(Json::typed(&word))),
        }
    }
    Ok((Json::Object(flags.into_iter().map(|(flag, values)| (flag, Json::Array(values))).collect()), places(text)))
}

/// Replaces the other commands with spaces, so that the rest keeps its positions.
fn without_other_commands(text: &str) -> String {
    static COMMAND: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r##"#.*|(?:"[^"]*"|'[^'\n]*'|\\[ \t]*\n|[^\n|&])+"##).expect("a valid pattern"));
    let is_launch =
        |command: &str| !command.trim_start().starts_with('#') && LAUNCHES.iter().any(|sign| command.contains(sign));
    if !text.lines().any(is_launch) {
        return text.into();
    }
    let kept = |found: &Captures| {
        let first = found[0].split_whitespace().next().unwrap_or_default();
        let is_data = first.starts_with(['-', '#', '"', '\'', ')', '$']) || first.contains('=') || first == "export";
        if is_data || is_launch(&found[0]) { found[0].to_owned() } else { " ".repeat(found[0].len()) }
    };
    COMMAND.replace_all(text, kept).into()
}

/// A variable that by its name holds flags, and that the text does not set.
fn is_unknown_list(word: &str, text: &str) -> bool {
    let name = word.trim_start_matches(['$', '{']).split(['}', '[']).next().unwrap_or_default();
    let is_list = name == "@" || ["ARGS", "OPT", "FLAGS"].iter().any(|sign| name.to_uppercase().contains(sign));
    word.starts_with('$') && is_list && !text.contains(&format!("{name}="))
}

fn words(text: &str) -> Result<Vec<String>, Problem> {
    // Web pages and word processors bring these in.
    let text = text.replace('\u{A0}', " ").replace(" –", " --").replace(" —", " --");
    let mut lexer = shlex::Shlex::new(&text);
    let words: Vec<String> = lexer.by_ref().collect();
    if lexer.had_error && !text.trim_end().ends_with('\\') {
        return Err(Problem::new(Code::BadSyntax, "", "A quote in this command is never closed.".into()));
    }
    // Scripts gather flags in strings and in arrays.
    let unpacked = words.into_iter().flat_map(|word| match word.split_once('=').filter(|(name, _)| is_name(name)) {
        Some((_, flags)) if flags.trim_start_matches('(').trim_start().starts_with("--") => {
            shlex::split(flags.trim_start_matches('(')).unwrap_or_default()
        }
        _ => vec![word],
    });
    let bare = unpacked.map(|word| word.trim().trim_end_matches([')', ';']).to_owned());
    Ok(bare.filter(|word| !matches!(&word[..], "" | "^" | "`")).collect())
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn with_variables(words: Vec<String>) -> Vec<String> {
    static USE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\$\{?(\w+)\}?$").expect("a valid pattern"));
    let mut variables: BTreeMap<&str, Option<&str>> = BTreeMap::new();
    for (name, value) in words.iter().filter_map(|word| word.split_once('=')).filter(|(name, _)| is_name(name)) {
        let known = variables.entry(name).or_insert(Some(value));
        *known = known.filter(|known| *known == value && value.len() <= LONGEST_VARIABLE);
    }
    let value = |found: &Captures| variables.get(&found[1]).copied().flatten().unwrap_or(&found[0]).to_owned();
    let filled = |word: &String| match word.split_once('=').filter(|(name, _)| flag(name).is_some()) {
        Some((name, text)) => format!("{name}={}", USE.replace(text, value)),
        None => USE.replace(word, value).into(),
    };
    words.iter().map(filled).collect()
}

/// A flag's value is the plain words after it on its line.
fn places(text: &str) -> Vec<Place> {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| {
        let word = r#"(?:"[\w${}.]+"|'[\w.]+'|-?\d[\w.]*|\$\{?\w+\}?|[a-z][\w.-]*)"#;
        let pattern = format!(r#"(?m)^[ \t]*#.*|\s#.*|(?:^|[\s"(])(--?[a-z][\w.-]*|serve\b)((?:(?:=| +){word})*)"#);
        Regex::new(&pattern).expect("a valid pattern")
    });
    let place = |found: Captures| {
        let (name, value) = found.get(1).zip(found.get(2))?;
        Some(Place {
            path: flag(name.as_str()).unwrap_or(name.as_str().into()),
            key: name.start(),
            value: value.range(),
        })
    };
    FLAG.captures_iter(text).filter_map(place).collect()
}
