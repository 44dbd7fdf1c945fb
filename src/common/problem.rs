//! What is wrong with an input, as data. Each front end chooses how it looks.

use super::code::Code;
use super::json::{Json, Unreadable};
use super::quantity::print::count;
use super::quantity::two_readings;
use super::spelling::{alike, mistyped};
use super::words::{listed, shortened};

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub code: Code,
    /// The key at fault, with dots between nested keys; empty for the input as a whole.
    pub field: String,
    pub message: String,
    /// Line and column.
    pub position: Option<(usize, usize)>,
    pub fixes: Vec<Fix>,
}

/// A repair to the object that holds the field.
#[derive(Debug, Clone, PartialEq)]
pub enum Fix {
    Set(String, Json),
    Remove(String),
    Rename(String, String),
    /// Another key and value take the place of a key.
    Replace(String, String, Json),
}

impl Problem {
    pub fn new(code: Code, field: &str, message: String) -> Self {
        Self { code, field: field.into(), message, position: None, fixes: Vec::new() }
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

    pub fn or_set(self, value: Json) -> Self {
        let key = self.field.clone();
        self.with(Fix::Set(key, value))
    }

    pub fn with(mut self, fix: Fix) -> Self {
        self.fixes.push(fix);
        self
    }

    /// The same problem, as the object around it sees it. Its fixes were for the inner object, and are dropped.
    pub fn under(self, parent: &str) -> Self {
        let field = if self.field.is_empty() { parent.into() } else { format!("{parent}.{}", self.field) };
        Self { field, fixes: Vec::new(), ..self }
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

impl Fix {
    pub fn apply(&self, object: &mut Json) {
        let (Self::Set(key, _) | Self::Remove(key) | Self::Rename(key, _) | Self::Replace(key, ..)) = self;
        // A check names a field by its standard key, which the record may spell in another way.
        let spelling = object.members().iter().find(|(name, _)| alike(name, key) && object.member(key).is_none());
        let key = spelling.map_or(key, |(name, _)| name).clone();
        match (self, object) {
            (Self::Set(_, value), object) => object.set(&key, value.clone()),
            (Self::Remove(_), object) => object.remove(&key),
            (Self::Rename(from, to), Json::Object(members)) => {
                members.iter_mut().filter(|(key, _)| key == from).for_each(|(key, _)| key.clone_from(to));
            }
            (Self::Rename(..), _) => {}
            (Self::Replace(_, to, value), object) => {
                object.remove(&key);
                object.set(to, value.clone());
            }
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Set(_, value) => format!("Use {}", shortened(&value.plain(), 40)),
            Self::Remove(_) => "Remove it".into(),
            Self::Rename(_, to) => format!("Rename to {to}"),
            Self::Replace(_, to, value) => format!("Use {to} {}", value.plain()),
        }
    }
}
