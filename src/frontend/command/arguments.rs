//! The commands and their flags. Each scenario key is a flag.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::UnknownArgumentValueParser;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use crate::audit::claim::Base;
use crate::common::json::Json;
use crate::common::quantity::{Unit, parse_switch};
use crate::estimator::reading::{CHECKPOINTING_KEYS, KEY_SYNONYMS};
use crate::estimator::scenario::Trainer;
use crate::estimator::scenario::{Domain, Key};
use crate::frontend::workspace::comparison::Column;

const EXAMPLES: &str = "Examples:
  recompute-tax check record.json
  recompute-tax claim --less-memory 60 --more-flops 8 --model llama-3.1-8b --sequence-length 8k
  recompute-tax plan axolotl.yaml --gpu a100-80
  recompute-tax estimate axolotl.yaml snapshot.pickle
  recompute-tax diagnose crash.log axolotl.yaml
  recompute-tax plan --model llama-3.1-8b --sequence-length 32k --data-parallel 8 --zero-stage 3
  recompute-tax plan --model llama-3.1-70b --sequence-length 8k --gpus 64 --global-batch-tokens 4M
  recompute-tax compare-gpus --model qwen3-32b --sequence-length 128k --training-tokens 2B --gpu-prices h200=3.5
  recompute-tax record --model config.json --sequence-length 8k --policy full --max-tax 90 > record.json

Exit status: 0 pass; 1 review, nothing fits, or no policy gives the claim; 2 invalid input or bad usage.";

pub fn command() -> Command {
    let json = || {
        Arg::new("json")
            .long("json")
            .action(ArgAction::SetTrue)
            .help("Print one JSON object for each input, a line each")
    };
    let option = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help)
    };
    let file = |help: &'static str| Arg::new("file").value_name("FILE").value_parser(value_parser!(PathBuf)).help(help);
    let records = || file("A record; - is standard input").required(true);
    let unit = || {
        option("unit", "UNIT", "The unit of memory").value_parser(["gib", "gb"]).ignore_case(true).default_value("gib")
    };
    let framework = || {
        option("framework", "NAME", "Write the text for this trainer, and not for the scenario's own")
            .value_parser(Trainer::NAMES.to_vec())
    };
    let on_scenario = |name: &'static str, about: &'static str, own: Vec<Arg>| {
        let file = file(
            "The run: a trainer's config, command, script or notebook, a scenario, a record that holds one, a config.json, a log or a memory snapshot; - is standard input",
        );
        Command::new(name)
            .about(about)
            .args(own)
            .arg(file.num_args(1..).action(ArgAction::Append))
            .arg(json())
            .args(Key::ALL.iter().map(scenario_flag))
            .args(foreign_flags())
    };
    let format = option("format", "FORMAT", "markdown is a report to paste into a review")
        .value_parser(["text", "markdown", "json"]);
    let explain = Arg::new("explain")
        .long("explain")
        .action(ArgAction::SetTrue)
        .help("Give every formula, the tensors, the time by part, the assumptions and the evidence");
    let report = option("format", "FORMAT", "markdown is the run's report")
        .value_parser(["text", "markdown"])
        .conflicts_with_all(["json", "explain"]);
    let log = Arg::new("log")
        .value_name("ERROR_FILE")
        .value_parser(value_parser!(PathBuf))
        .required(true)
        .help("The error, a log that holds it, or a whole bug report");
    let write_plan = Arg::new("write")
        .long("write")
        .action(ArgAction::SetTrue)
        .conflicts_with("framework")
        .help("Make the change to the files themselves");
    let write_fix = option("write", "FIX", "Make the fix of this number to the files themselves [default: 1]")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("1")
        .value_parser(value_parser!(u8).range(1..));
    let record_options = vec![
        option("max-tax", "PERCENT", "The FLOP tax limit, in percent of the forward pass")
            .required(true)
            .allow_negative_numbers(true),
        option("population", "TEXT", "What the figures describe [default: a description of the scenario]"),
        option("observed-at", "DATE", "The record's date [default: today, in UTC]"),
    ];
    let claim_options = vec![
        option("less-memory", "PERCENT", "The memory that is said to be saved")
            .required(true)
            .allow_hyphen_values(true),
        option("more-flops", "PERCENT", "The FLOPs that it is said to cost").required(true).allow_hyphen_values(true),
        option("flops-of", "BASE", "What the FLOPs are a share of [default: whichever gives the claim]")
            .value_parser(Base::NAMES.to_vec()),
        option("format", "FORMAT", "markdown is a comment to paste into a review")
            .value_parser(["text", "markdown"])
            .conflicts_with("json"),
        unit(),
    ];
    Command::new("recompute-tax")
        .version(crate::common::VERSION)
        .about("Audits and explores what activation recomputation saves in GPU memory and costs in FLOPs")
        .after_help(EXAMPLES)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            Command::new("check").about("Audit records").args([
                records().num_args(1..),
                json(),
                format.conflicts_with("json"),
                option(
                    "confirm",
                    "FILE",
                    "The snapshots or logs that a measured record names, to confirm its figures from",
                )
                .value_parser(value_parser!(PathBuf))
                .num_args(1..)
                .action(ArgAction::Append),
            ]),
            on_scenario(
                "estimate",
                "Estimate the memory, FLOPs and time of a scenario, and hold a log or a snapshot against that",
                vec![explain, report, unit()],
            ),
            on_scenario(
                "plan",
                "Find the best plan that fits, and with --gpus the best layout",
                vec![framework(), unit(), write_plan],
            ),
            on_scenario(
                "compare-gpus",
                "Show the run on each type of GPU, and with --training-tokens its budget",
                vec![unit()],
            ),
            on_scenario(
                "diagnose",
                "Explain an out-of-memory error, and give the fixes that fit",
                vec![log, unit(), write_fix],
            ),
            on_scenario(
                "record",
                "Print the audit record of a scenario; with two snapshots or logs, a measured one",
                record_options,
            ),
            on_scenario("settings", "Print what to type in a framework for a scenario", vec![framework()]),
            on_scenario("claim", "Find the policies that would give a claim made in percent", claim_options),
            Command::new("compare")
                .about("Set records and scenarios side by side; of two, show which fields differ")
                .args([
                    file("A record, a scenario, a trainer's file or a comparison; - is standard input")
                        .required(true)
                        .num_args(1..),
                    option("format", "FORMAT", "json is the comparison as one file, which the page opens")
                        .value_parser(["text", "markdown", "json"]),
                    option("sort", "COLUMN", "Sort by this column, the least first")
                        .value_parser(Column::NAMES.to_vec()),
                    unit(),
                ]),
            Command::new("link")
                .about("Print a link that holds a record or a comparison")
                .args([records(), option("page", "URL", "The address where the app is hosted")]),
            Command::new("read-link").about("Print the scenario, the record or the comparison in a link").arg(
                Arg::new("link").value_name("LINK").required(true).help("A link or its fragment; - is standard input"),
            ),
            Command::new("schema")
                .about("Print a JSON Schema")
                .arg(Arg::new("of").value_parser(["record", "scenario"]).default_value("record")),
            Command::new("presets").about("List the preset models and GPUs"),
        ])
}

fn dashed(name: &str) -> String {
    name.replace('_', "-")
}

pub fn flag(key: Key) -> String {
    format!("--{}", dashed(key.name()))
}

fn scenario_flag(key: &Key) -> Arg {
    let about = key.description();
    let default =
        if about.default == Json::Null { String::new() } else { format!(" [default: {}]", about.default.plain()) };
    let takes = match about.domain {
        Domain::Model => " A name from `presets`, a Hub id, or a path.".into(),
        Domain::Choice(_) | Domain::Policy | Domain::Gpu | Domain::Prices => {
            format!(" Takes {}.", about.domain.described())
        }
        _ => String::new(),
    };
    let help = format!("{}{takes}{default}", about.help.replace("Blank:", "Absent:"));
    let flag =
        Arg::new(key.name()).long(dashed(key.name())).help(help).help_heading("Scenario (a flag overrides the file)");
    match about.domain {
        Domain::Switch => {
            flag.value_name("true|false").num_args(0..=1).require_equals(true).default_missing_value("true")
        }
        _ => flag.value_name("VALUE").allow_negative_numbers(true),
    }
}

/// Other tools' flags are refused with ours for the same thing, where clap would offer one that only looks alike.
fn foreign_flags() -> impl Iterator<Item = Arg> {
    let synonyms = KEY_SYNONYMS.iter().flat_map(|(key, names)| names.iter().map(|&name| (name, flag(*key))));
    let checkpointing = CHECKPOINTING_KEYS.map(|name| (name, format!("{} full", flag(Key::Policy))));
    synonyms.chain(checkpointing).map(|(name, ours)| {
        let refusal = UnknownArgumentValueParser::suggest(format!("here that is '{ours}'"));
        Arg::new(name).long(dashed(name)).hide(true).num_args(0..=1).default_missing_value("").value_parser(refusal)
    })
}

/// Joins `--offload false` into one word. A switch takes no other word, so that a file may follow it.
pub fn with_switch_values(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let is_switch =
        |word: &OsString| Key::ALL.iter().any(|&key| *word == *flag(key) && key.description().domain == Domain::Switch);
    let mut joined: Vec<OsString> = Vec::new();
    for word in words {
        match joined.last_mut() {
            Some(last) if word.to_str().and_then(parse_switch).is_some() && is_switch(last) => {
                last.extend(["=".as_ref(), word.as_os_str()])
            }
            _ => joined.push(word),
        }
    }
    joined
}

pub fn text<'a>(matches: &'a ArgMatches, name: &str) -> Option<&'a str> {
    matches.get_one::<String>(name).map(String::as_str)
}

pub fn files(matches: &ArgMatches) -> impl Iterator<Item = &PathBuf> {
    matches.get_many::<PathBuf>("file").into_iter().flatten()
}

pub fn unit(matches: &ArgMatches) -> Unit {
    if text(matches, "unit").is_some_and(|unit| unit.eq_ignore_ascii_case("gb")) { Unit::Gb } else { Unit::Gib }
}
