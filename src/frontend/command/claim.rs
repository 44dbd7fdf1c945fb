//! The command that checks a claim made in percent.

use clap::ArgMatches;
use serde::Serialize;

use super::output::{Exit, for_terminal, print};
use super::{arguments, files};
use crate::api::typed::FilesRead;
use crate::audit::claim::{Base, Claim, ClaimCheck, Interpretation, MemoryBase};
use crate::common::choice::Choice;
use crate::common::json::Json;
use crate::estimator::plan::can_run;
use crate::frontend::report::{self, markdown, section};

#[derive(Serialize)]
struct ClaimAnswer {
    /// Whether the run as it was given is one of the matches.
    holds: bool,
    matches: Vec<Match>,
    nearest: Match,
    comment: [String; 5],
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<FilesRead>,
}

#[derive(Serialize)]
struct Match {
    memory_of: &'static str,
    flops_of: &'static str,
    less_memory_percent: f64,
    more_flops_percent: f64,
    fits: bool,
    can_run: bool,
    scenario: Json,
}

impl Match {
    fn of(check: &ClaimCheck, Interpretation { trial, meaning }: &Interpretation) -> Self {
        let (figures, scenario) = (trial.figures(*meaning), check.scenario_of(trial));
        Self {
            memory_of: if meaning.memory == MemoryBase::Peak { "peak" } else { "activations" },
            flops_of: meaning.flops.name(),
            less_memory_percent: figures.memory_percent,
            more_flops_percent: figures.flops_percent,
            fits: trial.tradeoff.estimate.fits(),
            can_run: can_run(&scenario),
            scenario: scenario.to_json(),
        }
    }
}

pub fn claim(matches: &ArgMatches) -> Exit {
    let [memory, flops] = ["less-memory", "more-flops"].map(|flag| arguments::text(matches, flag).unwrap_or_default());
    let flops_of = arguments::text(matches, "flops-of").and_then(Base::spelt);
    let claim = Claim::typed(memory, flops, flops_of).map_err(|problem| vec![problem])?;
    let (run, unit) = (files::resolved(matches)?, arguments::unit(matches));
    let check = ClaimCheck::of(claim, &run.scenario);
    let notes = run.notes();
    print(&match arguments::text(matches, "format") {
        _ if matches.get_flag("json") => {
            let answer = Json::of(&ClaimAnswer {
                holds: check.holds(),
                matches: check.matches.iter().map(|reading| Match::of(&check, reading)).collect(),
                nearest: Match::of(&check, &check.nearest),
                comment: report::claim::lines(&check, unit),
                notes,
                files: FilesRead::of(&run),
            });
            answer.compact() + "\n"
        }
        Some("markdown") => markdown::render(&report::claim::comment(&check, section("Notes", notes), unit)),
        _ => for_terminal(&report::claim::comment(&check, section("Notes", notes), unit)),
    });
    Ok(u8::from(check.matches.is_empty()))
}
