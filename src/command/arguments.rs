//! The commands and their flags. Each scenario key is a flag.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use crate::plan::settings::Framework;
use crate::scenario::keys::{KEYS, Key, Kind};

const EXAMPLES: &str = "Examples:
  recompute-tax check record.json
  recompute-tax plan --model llama-3.1-8b --sequence-length 32k --data-parallel 8 --zero-stage 3
  recompute-tax record --model config.json --sequence-length 8k --policy full --max-tax 90 > record.json

Exit status: 0 pass; 1 review, or nothing fits; 2 invalid input or bad usage.";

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
        option("framework", "NAME", "The framework [default: the scenario's stack]")
            .value_parser(Framework::ALL.map(Framework::name))
    };
    let on_scenario = |name: &'static str, about: &'static str, own: Vec<Arg>| {
        let file = file("A scenario, a record that holds one, or a config.json; - is standard input");
        Command::new(name).about(about).arg(file).args(own).arg(json()).args(KEYS.iter().map(scenario_flag))
    };
    let format = option("format", "FORMAT", "markdown is a report to paste into a review")
        .value_parser(["text", "markdown", "json"]);
    let explain = Arg::new("explain")
        .long("explain")
        .action(ArgAction::SetTrue)
        .help("List the FLOPs by part, and every kept tensor");
    let record_options = vec![
        option("max-tax", "PERCENT", "The FLOP tax limit, in percent of the forward pass")
            .required(true)
            .allow_negative_numbers(true),
        option("population", "TEXT", "What the figures describe [default: a description of the scenario]"),
        option("observed-at", "DATE", "The record's date [default: today, in UTC]"),
    ];
    Command::new("recompute-tax")
        .version(crate::report::VERSION)
        .about("Audits and explores what activation recomputation saves in GPU memory and costs in FLOPs")
        .after_help(EXAMPLES)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            Command::new("check").about("Audit records").args([
                records().num_args(1..),
                json(),
                format.conflicts_with("json"),
            ]),
            on_scenario("estimate", "Estimate the memory and FLOPs of a scenario", vec![explain, unit()]),
            on_scenario("plan", "Compare the policies, and find the cheapest that fits", vec![framework(), unit()]),
            on_scenario("record", "Print the audit record of a scenario", record_options),
            on_scenario("settings", "Print what to type in a framework for a scenario", vec![framework()]),
            Command::new("compare").about("Show how two records and their findings differ").arg(records().num_args(2)),
            Command::new("link")
                .about("Print a link that holds a record")
                .args([records(), option("page", "URL", "The address where the app is hosted")]),
            Command::new("read-link").about("Print the record in a link").arg(
                Arg::new("link").value_name("LINK").required(true).help("A link or its fragment; - is standard input"),
            ),
            Command::new("schema")
                .about("Print a JSON Schema")
                .arg(Arg::new("of").value_parser(["record", "scenario"]).default_value("record")),
            Command::new("presets").about("List the preset models and GPUs"),
        ])
}

fn flag_name(key: &Key) -> String {
    key.name.replace('_', "-")
}

fn scenario_flag(key: &Key) -> Arg {
    let default = if key.default.is_empty() { String::new() } else { format!(" [default: {}]", key.default) };
    let takes = match key.kind {
        Kind::Model => " A name from `presets`, or a path.".into(),
        Kind::Choice(_) | Kind::Policy | Kind::Gpu => format!(" Takes {}.", key.expects()),
        _ => String::new(),
    };
    let help = format!("{}{takes}{default}", key.help.replace("Blank:", "Absent:"));
    let flag = Arg::new(key.name).long(flag_name(key)).help(help).help_heading("Scenario (a flag overrides the file)");
    match key.kind {
        Kind::Switch => {
            flag.value_name("true|false").num_args(0..=1).require_equals(true).default_missing_value("true")
        }
        _ => flag.value_name("VALUE").allow_negative_numbers(true),
    }
}

/// Joins `--offload false` into one word. A switch takes no other word, so that a file may follow it.
pub fn with_switch_values(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let is_switch =
        |word: &OsString| KEYS.iter().any(|key| key.kind == Kind::Switch && *word == *format!("--{}", flag_name(key)));
    let mut joined: Vec<OsString> = Vec::new();
    for word in words {
        match joined.last_mut() {
            Some(last) if (word == "true" || word == "false") && is_switch(last) => {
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
