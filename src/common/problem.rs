//! What is wrong with an input, as data. Each front end chooses how it looks.

use super::code::Code;
use super::json::{Json, Unreadable};
use super::quantity::print::count;
use super::quantity::two_readings;
use super::repair::Repair;
use super::secrets::masked;
use super::spelling::mistyped;
use super::words::{listed, quoted};

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub code: Code,
    /// The key at fault, with dots between nested keys; empty for the input as a whole.
    pub field: String,
    pub message: String,
    /// Line and column.
    pub position: Option<(usize, usize)>,
    pub repairs: Vec<Repair>,
}

impl Problem {
    pub fn new(code: Code, field: &str, message: String) -> Self {
        Self {
            code,
            field: masked(field).into(),
            message: masked(&message).into(),
            position: None,
            repairs: Vec::new(),
        }
    }

    pub fn wrong_type(field: &str, expected: &str, found: &Json) -> Self {
        Self::new(Code::WrongType, field, format!("{field} must be {expected}, but is {}.", found.described()))
    }

    /// Offers a choice only where `found` is a slip of the keyboard for it.
    pub fn not_a_choice(field: &str, found: &Json, choices: &[&str]) -> Self {
        let (refused, all) = (format!("{field} cannot be {}.", found.described()), listed(choices, "or"));
        match mistyped(&found.plain(), choices) {
            Some(meant) => {
                let message = format!("{refused} The nearest choice is {meant}; it takes {all}.");
                Self::new(Code::UnknownValue, field, message).or_set(meant.into())
            }
            None => Self::new(Code::UnknownValue, field, format!("{refused} It takes {all}.")),
        }
    }

    /// The problem with a count like `32.000`, if `found` is one and thirty-two thousand would be at most `most`.
    pub fn ambiguous_count(field: &str, found: &Json, most: f64) -> Option<Self> {
        let text = found.plain();
        let (decimal, thousands) = two_readings(&text).filter(|&(_, thousands)| thousands <= most)?;
        let readings: Vec<f64> = [thousands, decimal].into_iter().filter(|reading| reading.fract() == 0.0).collect();
        let message = format!(
            "{field} is {text}, which is ambiguous: the point may part thousands, as in {}, or be a decimal point. \
             Write {}.",
            count(thousands),
            listed(&readings.iter().map(f64::to_string).collect::<Vec<_>>(), "or")
        );
        Some(readings.iter().fold(Self::new(Code::WrongType, field, message), |all, &one| all.or_set(one.into())))
    }

    /// A key that stands twice in `value` or anywhere inside it, with a repair for each of its values.
    pub fn repeated_key(value: &Json) -> Option<Self> {
        let (path, members) = value.repeated_key()?;
        let problem =
            Self::new(Code::DuplicateKey, &path, format!("The key {} stands twice. Keep one.", quoted(&path)));
        Some(Self { repairs: Repair::keeping_each(members), ..problem })
    }

    pub fn or_set(self, value: Json) -> Self {
        let key = self.field.clone();
        self.with(Repair::Set(key, value))
    }

    pub fn with(mut self, repair: Repair) -> Self {
        self.repairs.push(repair);
        self
    }

    /// The same problem, as the object around it sees it.
    pub fn under(self, parent: &str) -> Self {
        let field = if self.field.is_empty() { parent.into() } else { format!("{parent}.{}", self.field) };
        let repairs = self.repairs.into_iter().map(|repair| Repair::Within(parent.into(), Box::new(repair))).collect();
        Self { field, repairs, ..self }
    }

    /// The message, with its place in the file where that is known.
    pub fn located(&self) -> String {
        match self.position {
            Some((line, column)) => format!("At line {line}, column {column}: {}", self.message),
            None => self.message.clone(),
        }
    }
}

impl From<Unreadable> for Problem {
    fn from(error: Unreadable) -> Self {
        Self { position: error.position, ..Self::new(error.code, "", error.message) }
    }
}
