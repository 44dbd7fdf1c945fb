//! The command line. Exit codes: 0 pass, 1 review or nothing fits, 2 invalid input or bad usage.

mod arguments;
mod input;
mod records;
mod scenarios;

use std::io::Write;
use std::process::ExitCode;

use clap::ArgMatches;

use crate::Answer;
use crate::model::{gpu, presets};
use crate::problem::Problem;
use crate::record::schema;
use crate::words::printable;

/// An exit code, or why the input was refused.
type Outcome = Result<u8, Vec<Problem>>;

pub fn main() -> ExitCode {
    let words = arguments::with_switch_values(std::env::args_os());
    let wants_json = words.iter().any(|word| word == "--json");
    let outcome = match arguments::command().try_get_matches_from(words) {
        Ok(matches) => run(&matches),
        Err(error) if error.use_stderr() && wants_json => {
            Err(vec![Problem::new("bad-usage", "", error.to_string().trim().into())])
        }
        Err(error) => error.exit(),
    };
    ExitCode::from(outcome.unwrap_or_else(|problems| {
        if wants_json {
            print(&format!("{}\n", Answer::refusing(&problems)));
        } else {
            problems
                .iter()
                .for_each(|problem| eprintln!("error ({}): {}", problem.code, printable(&problem.located())));
        }
        2
    }))
}

fn run(matches: &ArgMatches) -> Outcome {
    let Some((name, matches)) = matches.subcommand() else { return Ok(2) };
    match name {
        "check" => Ok(records::check(matches)),
        "compare" => records::compare(matches),
        "link" => records::link(matches),
        "read-link" => records::read_link(matches),
        "estimate" => scenarios::estimate(matches),
        "plan" => scenarios::plan(matches),
        "record" => scenarios::record(matches),
        "settings" => scenarios::settings(matches),
        "schema" if arguments::text(matches, "of") == Some("scenario") => done(&schema::scenario().pretty()),
        "schema" => done(&schema::record().pretty()),
        _ => done(&format!("Models:\n  {}\n\nGPUs:\n  {}\n", presets::names().join("\n  "), gpu::names().join("\n  "))),
    }
}

/// A reader that has left, as `head` does, is no error. A full disk is.
fn print(text: &str) {
    match std::io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            eprintln!("error: the output could not be written: {error}");
            std::process::exit(2)
        }
        _ => {}
    }
}

fn done(text: &str) -> Outcome {
    print(text);
    Ok(0)
}
