//! The commands on scenarios.

use clap::ArgMatches;

use serde::Serialize;

use super::output::{Outcome, done, for_terminal, print};
use super::{arguments, input};
use crate::audit::record::{Record, derive, fields};
use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::quantity::Unit;
use crate::common::words::printable;
use crate::estimator::plan::{Assessment, Plan};
use crate::estimator::reading::{Warning, warnings};
use crate::estimator::scenario::Scenario;
use crate::estimator::settings::{Framework, Settings};
use crate::frontend::report::{self, Block, section};
use crate::{Answer, typed};

fn unit(matches: &ArgMatches) -> Unit {
    if arguments::text(matches, "unit").is_some_and(|unit| unit.eq_ignore_ascii_case("gb")) {
        Unit::Gb
    } else {
        Unit::Gib
    }
}

fn framework(matches: &ArgMatches, scenario: &Scenario) -> Result<Framework, Vec<Problem>> {
    let framework =
        arguments::text(matches, "framework").and_then(Framework::spelt).unwrap_or(Framework::of(scenario.stack));
    let message = || format!("{} has no {} mode. Use transformers.", framework.name(), scenario.mode.name());
    if framework.works_in(scenario.mode) {
        Ok(framework)
    } else {
        Err(vec![Problem::new(Code::WrongMode, "framework", message())])
    }
}

fn answered(answer: Answer) -> Outcome {
    print(&format!("{answer}\n"));
    Ok(answer.exit_code())
}

pub fn estimate(matches: &ArgMatches) -> Outcome {
    let assessment = Assessment::of(&input::scenario(matches)?);
    if matches.get_flag("json") {
        return answered(Answer::of_estimate(typed::Estimate::of(&assessment)));
    }
    let (current, unit) = (&assessment.candidate, unit(matches));
    let figures = report::figures::figures(&assessment, unit).into_iter();
    let mut blocks = vec![
        Block::Heading(format!("Estimate for {}: {}", current.scenario.describe_run(), current.estimate().fit())),
        Block::Paragraph(report::estimate::model_line(current)),
        Block::List(figures.map(|figure| format!("{}: {} = {}", figure.label, figure.text, figure.formula)).collect()),
    ];
    blocks.extend(report::estimate::breakdowns(current, unit));
    if matches.get_flag("explain") {
        blocks.extend(report::estimate::working(current, &assessment.kept_tensors(), unit));
    }
    blocks.extend(report::estimate::remarks(&assessment, unit));
    done(&for_terminal(&blocks))
}

pub fn plan(matches: &ArgMatches) -> Outcome {
    let reading = input::scenario(matches)?;
    let (plan, unit) = (Plan::new(&reading, framework(matches, &reading.scenario)?), unit(matches));
    if matches.get_flag("json") {
        return answered(Answer::of_plan(typed::Plan::of(&plan)));
    }
    let mut blocks = vec![
        Block::Heading(format!("Plan for {}", reading.scenario.describe_run())),
        Block::Paragraph(report::plan::answer(&plan, None, unit)),
    ];
    blocks.extend(report::plan::simpler(&plan, unit).map(|(sentence, _)| Block::Paragraph(sentence)));
    blocks.extend(section("Any one of these would do", plan.remedies().iter().map(|remedy| &remedy.label)));
    blocks.push(report::plan::side_by_side(&plan, None, unit));
    if let Some(best) = plan.best().map(Assessment::scenario) {
        blocks.extend(report::plan::what_to_type(best, plan.framework, plan.framework.settings(best)));
    }
    blocks.extend(report::estimate::remarks(plan.subject(), unit));
    print(&for_terminal(&blocks));
    Ok(u8::from(plan.best().is_none()))
}

pub fn record(matches: &ArgMatches) -> Outcome {
    let reading = input::scenario(matches)?;
    let today = time::OffsetDateTime::now_utc().date().to_string();
    let limit = Json::typed(arguments::text(matches, "max-tax").unwrap_or_default().trim_end_matches('%'));
    let mut record =
        derive::record(&reading.scenario, arguments::text(matches, "observed-at").unwrap_or(&today), limit);
    if let Some(population) = arguments::text(matches, "population") {
        record.set(fields::POPULATION, population.into());
    }
    let document = Document::of(record);
    let problems = Record::read(&document).problems;
    if !problems.is_empty() {
        return Err(problems);
    }
    for remark in warnings(&reading.scenario).iter().map(Warning::to_string).chain(reading.notes()) {
        eprintln!("note: {}", printable(&remark));
    }
    done(&if matches.get_flag("json") { document.value.compact() + "\n" } else { document.text })
}

pub fn settings(matches: &ArgMatches) -> Outcome {
    let scenario = input::scenario(matches)?.scenario;
    let framework = framework(matches, &scenario)?;
    let settings = framework.settings(&scenario);
    if !matches.get_flag("json") {
        return done(&for_terminal(&report::plan::what_to_type(&scenario, framework, settings)));
    }
    done(&(Json::of(&SettingsAnswer { framework, version: framework.version(), settings }).compact() + "\n"))
}

#[derive(Serialize)]
struct SettingsAnswer {
    framework: Framework,
    version: &'static str,
    #[serde(flatten)]
    settings: Settings,
}
