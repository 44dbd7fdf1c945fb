//! A measured record's saving and slowdown must follow from the figures of its two files. Where those files are given,
//! they must be the ones that it names, and have those figures.

use super::check::{Check, Facts, Titles};
use crate::audit::record::fields::SAVED;
use crate::audit::record::measured::{FileFigures, FilePair, MEASUREMENT, RUNS, SLOWDOWN};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::print::count;
use crate::common::words::{listed, quoted};

const CODE: Code = Code::MeasurementMismatch;
const TITLES: Titles = Titles {
    pass: "The files confirm the measured figures",
    review: "The measured figures do not match the files",
    unknown: "The measured figures are not confirmed yet",
};

/// None for a record that names no files, unless some are given.
pub fn check(facts: &Facts) -> Option<Check> {
    let check = Check::new(CODE, &TITLES);
    let Some(pair) = facts.pair else {
        return (!facts.files.is_empty()).then(|| check.unknown("The record names no files."));
    };
    let is_given = |named: &FileFigures| facts.files.iter().any(|file| named.is(file.measurement));
    let lacking = pair.files().into_iter().zip(RUNS).filter(|(named, _)| !is_given(named));
    let lacking: Vec<String> =
        lacking.map(|(named, run)| format!("{} of the run {run}", quoted(&named.name))).collect();
    let [with, without] = pair.files().map(|file| count(file.bytes));
    let formula = format!("{without} − {with} bytes = {} GB", pair.saved_gb().compact());
    let findings = [in_the_record(facts, pair), in_the_files(facts, pair)].concat();
    Some(if !findings.is_empty() {
        let detail = findings.iter().map(|finding| finding.message.as_str()).collect::<Vec<_>>().join(" ");
        check.failed_with(findings, formula, detail)
    } else if !lacking.is_empty() {
        check.unknown(&format!("To confirm them, give {}.", listed(&lacking, "and")))
    } else {
        let detail = "Both files have the SHA-256 and the figures that the record names. That does not show which runs wrote them.";
        check.passed(formula, detail.into())
    })
}

fn in_the_record(facts: &Facts, pair: &FilePair) -> Vec<Problem> {
    let finding = |key: &str, stated: Option<f64>, given: Json| {
        let (stated, own) = (stated?, given.as_f64());
        // A person may have rounded it.
        let is_close = own.is_some_and(|own| (stated - own).abs() <= 0.005 * own.abs().max(1.0));
        let message = format!(
            "{key} is {stated}, but the two files' figures give {}.",
            own.map_or("none".into(), |own| own.to_string())
        );
        (!is_close).then(|| Problem::new(CODE, key, message).or_set(given))
    };
    let saved = facts.record.figure(SAVED).map(|figure| figure.exact.to_f64());
    let slowdown = facts.document.get(SLOWDOWN).and_then(Json::as_f64);
    [finding(SAVED, saved, pair.saved_gb()), finding(SLOWDOWN, slowdown, pair.slowdown_percent())]
        .into_iter()
        .flatten()
        .collect()
}

fn in_the_files(facts: &Facts, pair: &FilePair) -> Vec<Problem> {
    let mut messages = Vec::new();
    for &file in facts.files {
        let (name, read) = (quoted(file.name), FileFigures::of(file, pair.saving_of, facts.record.scenario()));
        if !pair.names(file.measurement) {
            messages
                .push(format!("{name} is neither of the record's files: its SHA-256 is {}.", file.measurement.sha256));
        }
        for named in pair.files().into_iter().filter(|named| named.is(file.measurement)) {
            let (bytes, time) = read.as_ref().map(|read| (read.bytes, read.step_time_ms)).unzip();
            let figures = [
                (pair.saving_of.name(), Some(named.bytes), bytes),
                ("step_time_ms", named.step_time_ms, time.flatten()),
            ];
            for (key, stated, read) in
                figures.into_iter().filter(|(_, stated, read)| stated.is_some() && stated != read)
            {
                let [stated, read] =
                    [stated, read].map(|figure| figure.map_or("none".into(), |figure| figure.to_string()));
                messages.push(format!("The record gives {name} a {key} of {stated}, but the file has {read}."));
            }
        }
    }
    messages.into_iter().map(|message| Problem::new(CODE, MEASUREMENT, message)).collect()
}
