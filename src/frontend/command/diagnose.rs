//! The command that explains an out-of-memory error.

use std::path::PathBuf;

use clap::ArgMatches;

use super::output::{Exit, answered, done, for_terminal};
use super::{arguments, files};
use crate::api::Run;
use crate::api::typed::Diagnosis;
use crate::common::problem::Problem;
use crate::estimator::diagnosis::OutOfMemory;
use crate::frontend::report;

pub fn diagnose(matches: &ArgMatches) -> Exit {
    let diagnosed = run(matches).map_err(|problem| vec![problem])?.diagnosed()?;
    if matches.get_flag("json") {
        return answered(Diagnosis::of(&diagnosed).into());
    }
    done(&for_terminal(&report::diagnosis::blocks(&diagnosed, arguments::unit(matches))))
}

fn run(matches: &ArgMatches) -> Result<Run, Problem> {
    let log = files::file(matches.get_one::<PathBuf>("log").expect("it is required"))?;
    // This file was given as the error, so any other content is refused with the reason that it holds no error.
    OutOfMemory::read(&log.bytes)?;
    files::run(matches, vec![log])
}
