//! The command that checks a claim made in percent.

use clap::ArgMatches;
use serde::Serialize;

use super::arguments;
use super::output::{Outcome, for_terminal, print};
use super::run::Run;
use crate::audit::claim::{ClaimCheck, Interpretation, Memory};
use crate::audit::record::derive::{Base, Claim};
use crate::common::json::Json;
use crate::estimator::plan::can_run;
use crate::frontend::report::{self, markdown, section};

#[derive(Serialize)]
struct Answer {
    /// Whether the run as it was given is one of the matches.
    holds: bool,
    matches: Vec<Match>,
    nearest: Match,
    comment: [String; 5],
    notes: Vec<String>,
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
            memory_of: if meaning.memory == Memory::Peak { "peak" } else { "activations" },
            flops_of: if meaning.flops == Base::Step { "step" } else { "forward" },
            less_memory_percent: figures.memory_percent,
            more_flops_percent: figures.flops_percent,
            fits: trial.tradeoff.estimate.fits(),
            can_run: can_run(&scenario),
            scenario: scenario.to_json(),
        }
    }
}

pub fn claim(matches: &ArgMatches) -> Outcome {
    let [memory, flops] = ["less-memory", "more-flops"].map(|flag| arguments::text(matches, flag).unwrap_or_default());
    let claim = Claim::typed(memory, flops).map_err(|problem| vec![problem])?;
    let (run, unit) = (Run::of(matches)?, arguments::unit(matches));
    let check = ClaimCheck::of(claim, &run.reading.scenario);
    let notes = || section("Notes", run.caveats().into_iter().chain(run.reading.notes()));
    print(&match arguments::text(matches, "format") {
        _ if matches.get_flag("json") => {
            let mut answer = Json::of(&Answer {
                holds: check.holds(),
                matches: check.matches.iter().map(|reading| Match::of(&check, reading)).collect(),
                nearest: Match::of(&check, &check.nearest),
                comment: report::claim::lines(&check, unit),
                notes: run.reading.notes(),
            });
            run.annotate(&mut answer);
            answer.compact() + "\n"
        }
        Some("markdown") => markdown::render(&report::claim::comment(&check, notes(), unit)),
        _ => for_terminal(&report::claim::comment(&check, notes(), unit)),
    });
    Ok(u8::from(check.matches.is_empty()))
}
