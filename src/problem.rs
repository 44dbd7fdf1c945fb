//! What is wrong with an input, as data. Each front end chooses how it looks.

use crate::json::{Json, Unreadable};
use crate::words::{alike, listed, nearest};

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub code: &'static str,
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
}

impl Problem {
    pub fn new(code: &'static str, field: &str, message: String) -> Self {
        Self { code, field: field.into(), message, position: None, fixes: Vec::new() }
    }

    pub fn wrong_type(field: &str, expected: &str, found: &Json) -> Self {
        Self::new("wrong-type", field, format!("{field} must be {expected}, but is {}.", found.described()))
    }

    pub fn not_a_choice(field: &str, found: &Json, choices: &[&str]) -> Self {
        let closest = nearest(&found.plain(), choices).map_or("", |(choice, _)| choice);
        let message = format!(
            "{field} cannot be {}. The nearest choice is {closest}; it takes {}.",
            found.described(),
            listed(choices, "or")
        );
        Self::new("unknown-value", field, message).or_set(closest.into())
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
        let (Self::Set(key, _) | Self::Remove(key) | Self::Rename(key, _)) = self;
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
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Set(_, value) => format!("Use {}", crate::words::shortened(&value.plain(), 40)),
            Self::Remove(_) => "Remove it".into(),
            Self::Rename(_, to) => format!("Rename to {to}"),
        }
    }
}
