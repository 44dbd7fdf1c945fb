//! The commands on scenarios.

use clap::ArgMatches;

use super::{Outcome, arguments, done, input, print};
use crate::Answer;
use crate::json::{Document, Json};
use crate::plan::settings::Framework;
use crate::plan::{self, Candidate};
use crate::problem::Problem;
use crate::quantity::Unit;
use crate::record::{Record, derive, fields};
use crate::report::{self, Block, section, text};
use crate::scenario::{Reading, Scenario};

fn unit(matches: &ArgMatches) -> Unit {
    if arguments::text(matches, "unit").is_some_and(|unit| unit.eq_ignore_ascii_case("gb")) {
        Unit::Gb
    } else {
        Unit::Gib
    }
}

fn framework(matches: &ArgMatches, scenario: &Scenario) -> Result<Framework, Vec<Problem>> {
    let named =
        Framework::ALL.into_iter().find(|framework| arguments::text(matches, "framework") == Some(framework.name()));
    let framework = named.unwrap_or(Framework::of(scenario.stack));
    let message = || format!("{} has no {} mode. Use transformers.", framework.name(), scenario.mode.name());
    if framework.works_in(scenario.mode) {
        Ok(framework)
    } else {
        Err(vec![Problem::new("wrong-mode", "framework", message())])
    }
}

fn answered(answer: Answer) -> Outcome {
    print(&format!("{answer}\n"));
    Ok(answer.exit_code())
}

fn remarks(reading: &Reading, current: &Candidate, unit: Unit) -> Vec<Block> {
    [
        section("Warnings", reading.warnings.clone()),
        section("Advice", plan::advice(current, unit)),
        section("Notes", reading.notes.clone()),
        section("Assumptions", report::estimate::assumptions(&reading.scenario, unit)),
        section("What stands behind this estimate", report::evidence(&reading.scenario)),
    ]
    .concat()
}

pub fn estimate(matches: &ArgMatches) -> Outcome {
    let reading = input::scenario(matches)?;
    if matches.get_flag("json") {
        return answered(Answer::of_estimate(&reading));
    }
    let (current, unit) = (Candidate::of(reading.scenario.clone()), unit(matches));
    let figures = report::figures::figures(&current, unit).into_iter();
    let mut blocks = vec![
        Block::Heading(format!(
            "Estimate for {}: {}",
            reading.scenario.describe_run(),
            current.estimate().fit().name()
        )),
        Block::Paragraph(report::estimate::model_line(&current)),
        Block::List(figures.map(|figure| format!("{}: {} = {}", figure.label, figure.text, figure.formula)).collect()),
    ];
    blocks.extend(report::estimate::breakdowns(&current, unit));
    if matches.get_flag("explain") {
        blocks.extend(report::estimate::working(&current, unit));
    }
    done(&text::render(&[blocks, remarks(&reading, &current, unit)].concat()))
}

pub fn plan(matches: &ArgMatches) -> Outcome {
    let reading = input::scenario(matches)?;
    let (scenario, unit) = (&reading.scenario, unit(matches));
    let framework = framework(matches, scenario)?;
    if matches.get_flag("json") {
        return answered(Answer::of_plan(&reading));
    }
    let best = plan::best(scenario);
    let mut blocks = vec![
        Block::Heading(format!("Plan for {}", scenario.describe_run())),
        Block::Paragraph(report::plan::answer(scenario, best.as_ref(), None, unit)),
    ];
    match &best {
        Some(best) => blocks
            .extend(report::plan::simpler(scenario, best, framework, unit).map(|(words, _)| Block::Paragraph(words))),
        None => blocks.extend(section(
            "Any one of these would do",
            plan::remedies(scenario).into_iter().map(|remedy| remedy.label).collect(),
        )),
    }
    blocks.push(report::plan::side_by_side(scenario, None, unit));
    blocks.extend(best.iter().flat_map(|best| report::plan::what_to_type(&best.scenario, framework)));
    print(&text::render(&[blocks, remarks(&reading, &Candidate::of(scenario.clone()), unit)].concat()));
    Ok(u8::from(best.is_none()))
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
    reading
        .warnings
        .iter()
        .chain(&reading.notes)
        .for_each(|remark| eprintln!("note: {}", crate::words::printable(remark)));
    done(&if matches.get_flag("json") { document.value.compact() + "\n" } else { document.text })
}

pub fn settings(matches: &ArgMatches) -> Outcome {
    let scenario = input::scenario(matches)?.scenario;
    let framework = framework(matches, &scenario)?;
    if !matches.get_flag("json") {
        return done(&text::render(&report::plan::what_to_type(&scenario, framework)));
    }
    let settings = framework.settings(&scenario);
    let json = Json::object([
        ("framework", framework.name().into()),
        ("version", framework.version().into()),
        ("launch", settings.launch.into()),
        ("code", settings.code.into()),
        ("missing", Json::array(settings.missing)),
        ("notes", Json::array(settings.notes)),
    ]);
    done(&(json.compact() + "\n"))
}
