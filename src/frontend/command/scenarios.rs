//! The commands on scenarios.

use clap::ArgMatches;

use serde::Serialize;

use super::arguments::{self, unit};
use super::files::resolved;
use super::output::{Exit, answered, done, for_terminal, print};
use crate::api::json::gpu_types::GpuTypes;
use crate::api::typed::{Estimate, FilesRead, Plan};
use crate::audit::record::{Record, derive, fields};
use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::quantity::Unit;
use crate::common::words::printable;

use crate::api::Resolved;
use crate::estimator::plan::Assessment;
use crate::estimator::plan::layouts::SHOWN;
use crate::estimator::reading::{Warning, warnings};
use crate::estimator::scenario::{Scenario, Trainer};
use crate::estimator::settings::Settings;
use crate::estimator::trainers::{Omission, Text};
use crate::frontend::report::bar::Bar;
use crate::frontend::report::hardware::{GpuQuotes, Terms};
use crate::frontend::report::{self, Block, markdown, section};

/// The trainer that `--framework` names.
fn chosen_trainer(matches: &ArgMatches, scenario: &Scenario) -> Result<Option<Trainer>, Vec<Problem>> {
    match arguments::text(matches, "framework").and_then(Trainer::spelt) {
        Some(trainer) if !trainer.framework().modes.contains(&scenario.mode) => {
            let message = format!("{trainer} has no {} mode. Use transformers.", scenario.mode);
            Err(vec![Problem::new(Code::WrongMode, "framework", message)])
        }
        chosen => Ok(chosen),
    }
}

fn json_line(answer: &impl Serialize) -> Exit {
    done(&(Json::of(answer).compact() + "\n"))
}

pub fn estimate(matches: &ArgMatches) -> Exit {
    let run = resolved(matches)?;
    if matches.get_flag("json") {
        return answered(Estimate::of(&run).into());
    }
    let (assessment, unit) = (run.assessment(), unit(matches));
    if arguments::text(matches, "format") == Some("markdown") {
        return done(&markdown::render(&report::run::report(&run, &[], unit)));
    }
    let current = &assessment.candidate;
    let mut blocks = Vec::from(report::run::five_lines(&run, &assessment, unit).map(Block::Heading));
    let has_budget = run.scenario.price_per_gpu_hour.or(run.scenario.training_tokens).is_some();
    let more = [Bar::of(current, None, unit).in_words()].into_iter();
    let more = more.chain(report::summary::cost(current).filter(|_| has_budget));
    blocks.push(Block::Heading(String::new()));
    blocks.push(Block::List(more.chain(report::run::next_step(&run, &assessment, unit)).collect()));
    blocks.extend(report::measured::blocks(&run, unit));
    blocks.extend(section("Warnings", &assessment.warnings));
    blocks.extend(section("Advice", assessment.advice.iter().map(|advice| advice.described(unit))));
    if matches.get_flag("explain") {
        blocks.extend(report::run::largest_batches(&run));
        blocks.extend(report::run::working(&run, &assessment, unit));
    } else {
        blocks.extend(section("Notes", [run.gathered.caveats(), assessment.notes].concat()));
        blocks.push(Block::Heading(format!(
            "{} --explain gives the formulas, assumptions and evidence.",
            report::measured::standing(&run.run)
        )));
    }
    done(&for_terminal(&blocks))
}

/// Each type of GPU, with its time and cost.
fn hardware(run: &Resolved) -> Vec<Block> {
    let (terms, quotes) = (Terms::of(&run.scenario), run.on_each_gpu());
    terms.blocks(&Vec::from_iter(quotes.iter().map(|on| GpuQuotes::of(run, on))))
}

pub fn plan(matches: &ArgMatches) -> Exit {
    let run = resolved(matches)?;
    let (current, chosen, unit) = (&run.scenario, chosen_trainer(matches, &run.scenario)?, unit(matches));
    if matches.get_flag("write") {
        let rewrite = run.plan_as_rewrite(&run.plans(None, 1)).map(|(_, rewrite)| rewrite);
        super::write::write(&run.run, rewrite.as_ref(), arguments::files(matches)).map_err(|problem| vec![problem])?;
    }
    if matches.get_flag("json") {
        return answered(Plan::of(&run, chosen).into());
    }
    let plans = run.plans(chosen, SHOWN);
    let mut blocks = vec![Block::Heading(current.title())];
    blocks.extend(report::plan::layout(&plans, current).map(Block::Paragraph));
    blocks.push(Block::Paragraph(report::plan::answer(&plans, current, unit)));
    blocks.extend(report::plan::simpler(&plans, chosen.unwrap_or(Trainer::of(current)), unit).map(Block::Paragraph));
    blocks.extend(report::plan::roomier(&plans, unit).map(Block::Paragraph));
    blocks.extend(section(
        "Each of these changes makes it fit",
        plans.offers().iter().map(|offer| report::plan::suggestion(offer, unit)),
    ));
    if current.training_tokens.is_some() {
        blocks.extend(hardware(&run));
    }
    blocks.extend(report::layouts::blocks(&plans.layouts, unit));
    blocks.push(report::plan::side_by_side(&run, unit));
    if let Some((target, rewrite)) = run.plan_as_rewrite(&plans).filter(|_| chosen.is_none()) {
        let verb = match rewrite.diff.is_empty() {
            true => "Your files already have this plan:",
            false => "The change to your files for this plan:",
        };
        blocks.push(Block::Heading(format!("{verb} {}", target.describe_plan())));
        blocks.extend(report::launch::rewrite(&rewrite));
    } else if let Some(best) = plans.best().map(Assessment::scenario) {
        let settings = Settings::of(&run.reading.for_trainer(best, chosen), chosen);
        blocks.extend(report::settings::what_to_type(&settings, best.trainer, unit));
    }
    blocks.extend(report::launch::blocks(&run));
    blocks.extend(report::estimate::remarks(plans.best().unwrap_or(&run.assessment()), unit));
    print(&for_terminal(&blocks));
    Ok(u8::from(plans.best().is_none()))
}

pub fn compare_gpus(matches: &ArgMatches) -> Exit {
    let run = resolved(matches)?;
    if matches.get_flag("json") {
        return json_line(&GpuTypes::of(&run));
    }
    let mut blocks = vec![Block::Heading(run.scenario.title())];
    blocks.extend(hardware(&run));
    blocks.extend(report::launch::blocks(&run));
    blocks.extend(section("Notes", run.assessment().notes));
    done(&for_terminal(&blocks))
}

pub fn record(matches: &ArgMatches) -> Exit {
    let run = resolved(matches)?;
    let today = super::input::today();
    let limit = Json::typed(arguments::text(matches, "max-tax").unwrap_or_default().trim_end_matches('%'));
    let date = arguments::text(matches, "observed-at").unwrap_or(&today);
    let mut record = match run.measured_record(date, limit.clone()) {
        Some(measured) => measured.map_err(|problem| vec![problem])?,
        None => derive::record(&run.candidate(), date, limit),
    };
    if let Some(population) = arguments::text(matches, "population") {
        record.set(fields::POPULATION, population.into());
    }
    let document = Document::of(record);
    let problems = Record::read(&document).problems;
    if !problems.is_empty() {
        return Err(problems);
    }
    let one_run = "The record is an estimate. A measured one takes two snapshots or logs of one kind, each with a figure of memory.";
    let on_files = report::measured::on_pair(&run, Unit::Gb).or(run.measurement().map(|_| one_run.into()));
    for remark in warnings(&run.scenario).iter().map(Warning::to_string).chain(run.notes()).chain(on_files) {
        eprintln!("note: {}", printable(&remark));
    }
    done(&if matches.get_flag("json") { document.value.compact() + "\n" } else { document.text })
}

pub fn settings(matches: &ArgMatches) -> Exit {
    let run = resolved(matches)?;
    let chosen = chosen_trainer(matches, &run.scenario)?;
    let settings = Settings::of(&run.reading.for_trainer(&run.scenario, chosen), chosen);
    if !matches.get_flag("json") {
        let mut blocks = report::settings::what_to_type(&settings, run.scenario.trainer, Unit::Gib);
        blocks.extend(report::launch::blocks(&run));
        blocks.extend(section("Notes on the scenario", run.assessment().notes));
        return done(&for_terminal(&blocks));
    }
    let trainer = settings.trainer();
    let answer = SettingsAnswer {
        framework: if trainer == Trainer::Loop { Trainer::Transformers } else { trainer },
        trainer,
        version: trainer.framework().version,
        text: Text { notes: [run.gathered.caveats(), settings.text.notes.clone()].concat(), ..settings.text },
        missing: settings.run.missing.iter().map(Omission::to_string).collect(),
        warnings: settings.warnings.iter().map(Warning::to_string).collect(),
        peak_bytes: settings.estimate.peak_bytes().round(),
        fits: settings.estimate.fits(),
        scenario: settings.run.scenario.to_json(),
        files: FilesRead::of(&run),
    };
    json_line(&answer)
}

/// The keys after `missing` are of the run that the text starts.
#[derive(Serialize)]
struct SettingsAnswer {
    /// The library: a loop's is transformers.
    framework: Trainer,
    trainer: Trainer,
    version: &'static str,
    #[serde(flatten)]
    text: Text,
    missing: Vec<String>,
    warnings: Vec<String>,
    peak_bytes: f64,
    fits: bool,
    scenario: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<FilesRead>,
}
