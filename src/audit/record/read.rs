//! From a document to what it validly says, and every problem in it. A missing fact stays unknown.

use std::collections::BTreeMap;

use super::fields::{self, Basis, FIELDS, Field, FieldKind};
use super::values::{self, StatedFigure};
use super::{input, misnamed};
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::quantity::Exact;
use crate::common::repair::Repair;
use crate::common::secrets::masked;
use crate::common::spelling::{alike, folded};
use crate::common::words::quoted;
use crate::estimator::reading::{self, Reading};
use crate::estimator::scenario::Scenario;

/// Each costs a pass over the text to find its line, and nobody reads more.
const MAX_PROBLEMS: usize = 100;

#[derive(Debug, Clone, Default)]
pub enum StatedScenario {
    #[default]
    Absent,
    Malformed,
    /// Why the model cannot be estimated.
    Unsupported(String),
    Read {
        reading: Box<Reading>,
        names_gpu: bool,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Record {
    pub population: Option<String>,
    pub observed_at: Option<String>,
    pub basis: Option<Basis>,
    pub run: StatedScenario,
    figures: Vec<(&'static str, StatedFigure)>,
    pub problems: Vec<Problem>,
    /// What was interpreted.
    pub notes: Vec<String>,
}

impl Record {
    pub fn figure(&self, key: &str) -> Option<&StatedFigure> {
        self.figures.iter().find(|(name, _)| *name == key).map(|(_, figure)| figure)
    }

    pub fn scenario(&self) -> Option<&Scenario> {
        if let StatedScenario::Read { reading, .. } = &self.run { Some(&reading.scenario) } else { None }
    }

    pub fn read(document: &Document) -> Self {
        let json = &document.value;
        let mut record =
            Self { notes: document.encoding_note.map(String::from).into_iter().collect(), ..Self::default() };
        if !json.is_object() {
            let message = format!("A record must be one JSON object, in {{ }}, but this is {}.", json.described());
            record.problems.push(Problem::new(Code::NotAnObject, "", message));
            return record;
        }
        if let Some(problem) = input::not_a_record(json) {
            record.problems.push(problem);
            return record;
        }
        let repeated = repeated_keys(json);
        for (index, (key, value)) in json.members().iter().enumerate() {
            let field = fields::find(key);
            let outcome = match (repeated[index], field) {
                (Some(first), _) if first == index => Ok(()),
                (Some(first), _) => Err(duplicate(json, &json.members()[first].0, key)),
                (None, Some(field)) => record.take(field, key, value, document),
                (None, None) => values::other(key, value).and_then(|()| no_repeats_inside(key, value)),
            };
            if let Err(problem) = outcome {
                let field = field.map_or(problem.field.clone(), |field| field.key.into());
                record.problems.push(Problem { position: document.position_of(index), field, ..problem });
            }
            if record.problems.len() >= MAX_PROBLEMS {
                record.notes.push(format!("Only the first {MAX_PROBLEMS} problems are listed."));
                break;
            }
        }
        record.note_absences(json);
        record
    }

    fn take(&mut self, field: &'static Field, key: &str, value: &Json, document: &Document) -> Result<(), Problem> {
        if key != field.key {
            self.notes.push(format!("The key {} was read as {}.", quoted(key), field.key));
        }
        match (field.kind, value) {
            (_, Json::Null) if field.required => {
                return Err(Problem::new(
                    Code::MissingKey,
                    key,
                    format!("{key} is null, but it is required. Give its value."),
                ));
            }
            (_, Json::Null) => {}
            (FieldKind::Text, Json::Text(text))
                if text.chars().all(|c| c.is_whitespace() || matches!(c, '\u{200B}' | '\u{FEFF}')) =>
            {
                return Err(Problem::new(Code::Blank, key, format!("{key} is blank. Say what the figures describe.")));
            }
            (FieldKind::Text, Json::Text(text)) => self.population = Some(masked(text).into()),
            (FieldKind::Text, _) => return Err(Problem::wrong_type(key, "text", value)),
            (FieldKind::Date, _) => {
                let date = values::date(key, value)?;
                if value.as_text() != Some(&date) {
                    self.notes.push(format!("The date {} was read as {date}.", quoted(&value.plain())));
                }
                self.observed_at = Some(date);
            }
            (FieldKind::Basis, _) => {
                let basis = Basis::ALL.iter().copied().find(|basis| value.as_text() == Some(basis.name()));
                self.basis = Some(basis.ok_or_else(|| Problem::not_a_choice(key, value, Basis::NAMES))?);
            }
            (FieldKind::Scenario, Json::Object(_)) => self.take_scenario(value, document),
            (FieldKind::Scenario, Json::Text(_)) => {
                self.notes.push("scenario is text, so nothing is derived from it.".into())
            }
            (FieldKind::Scenario, _) => return Err(Problem::wrong_type(key, "an object", value)),
            (FieldKind::Version, _) => check_version(key, &values::number(key, key, value)?)?,
            (FieldKind::Positive | FieldKind::NotNegative, _) => {
                let figure = values::number(key, key, value)?;
                if figure.exact.is_negative() {
                    return Err(values::negative(key, key, &figure.text));
                }
                if figure.exact.is_zero() && field.kind == FieldKind::Positive {
                    return Err(Problem::new(Code::NotPositive, key, format!("{key} is 0, but must be above 0.")));
                }
                self.figures.push((field.key, figure));
            }
        }
        Ok(())
    }

    fn take_scenario(&mut self, given: &Json, document: &Document) {
        self.run = match reading::read(&input::scenario_in(&document.value).unwrap_or_default()) {
            Ok(reading) => StatedScenario::Read { reading: Box::new(reading), names_gpu: given.get("gpu").is_some() },
            Err(problems) if problems.iter().all(|problem| problem.code == Code::UnsupportedModel) => {
                StatedScenario::Unsupported(
                    problems.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join(" "),
                )
            }
            Err(problems) => {
                let malformed = problems.into_iter().filter(|problem| problem.code != Code::UnsupportedModel);
                let malformed: Vec<Problem> = malformed.map(|problem| problem.under(fields::SCENARIO)).collect();
                let positions =
                    document.positions_of(&Vec::from_iter(malformed.iter().map(|problem| &problem.field[..])));
                let placed =
                    malformed.into_iter().zip(positions).map(|(problem, position)| Problem { position, ..problem });
                self.problems.extend(placed);
                StatedScenario::Malformed
            }
        };
    }

    /// Reports the required fields that are absent, and the keys that may be a field misspelt.
    fn note_absences(&mut self, json: &Json) {
        let keys = || json.members().iter().map(|(key, _)| key.as_str());
        let present: Vec<&str> = keys().filter_map(|key| Some(fields::find(key)?.key)).collect();
        let others: Vec<&str> = keys().filter(|key| key.len() <= 64 && fields::find(key).is_none()).take(200).collect();
        for field in FIELDS.iter().filter(|field| !present.contains(&field.key)) {
            let key = field.key;
            let missing = |advice: &str| Problem::new(Code::MissingKey, key, format!("{key} is missing. {advice}"));
            let misspelt = others.iter().find(|other| misnamed::is_slip_for(other, field));
            let in_other_unit = || others.iter().find(|other| misnamed::is_other_unit_of(other, field));
            match (field.required, misspelt) {
                (true, Some(&slip)) => {
                    let problem = missing(&format!("Did you mean it where the record has {}?", quoted(slip)));
                    self.problems.push(problem.with(Repair::Rename(slip.into(), key.into())));
                }
                (true, None) => self.problems.push(missing(&match in_other_unit() {
                    Some(other) => format!("The record has {}. Add the figure in {}.", quoted(other), field.unit),
                    None => format!("Add it. {}", field.help),
                })),
                (false, Some(slip)) => {
                    self.notes.push(format!("The key {} is not checked. Did you mean {key}?", quoted(slip)))
                }
                (false, None) => {}
            }
        }
    }
}

/// For each member whose key stands more than once in any spelling, the index of the first.
fn repeated_keys(json: &Json) -> Vec<Option<usize>> {
    let mut first_of = BTreeMap::new();
    let mut repeated = vec![None; json.members().len()];
    for (index, (key, _)) in json.members().iter().enumerate() {
        let first = *first_of.entry(folded(key)).or_insert(index);
        if first != index {
            (repeated[first], repeated[index]) = (Some(first), Some(first));
        }
    }
    repeated
}

fn duplicate(record: &Json, first: &str, key: &str) -> Problem {
    let also = if first == key { String::new() } else { format!(", also as {}", quoted(first)) };
    let message = format!("The key {} stands twice{also}. Keep one.", quoted(key));
    let repairs = Repair::keeping_each(record.members().iter().filter(|(name, _)| alike(name, key)));
    Problem { repairs, ..Problem::new(Code::DuplicateKey, key, message) }
}

fn no_repeats_inside(key: &str, value: &Json) -> Result<(), Problem> {
    let Some(inner) = Problem::repeated_key(value).map(|problem| problem.under(key)) else { return Ok(()) };
    Err(Problem {
        field: key.into(),
        message: format!("The key {} stands twice. Keep one.", quoted(&inner.field)),
        ..inner
    })
}

fn check_version(key: &str, version: &StatedFigure) -> Result<(), Problem> {
    let advice = match version.exact.cmp(&Exact::whole(1)) {
        std::cmp::Ordering::Equal => return Ok(()),
        std::cmp::Ordering::Greater => "The record is in a newer format; open it with a newer Recompute Tax",
        std::cmp::Ordering::Less => "Write 1",
    };
    let message = format!("{key} is {}, and this release reads version 1. {advice}.", version.text);
    Err(Problem::new(Code::UnsupportedVersion, key, message))
}
