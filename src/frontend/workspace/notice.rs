//! What the page has to say about the last thing that was done.

use super::item::Item;
use crate::common::json::Repaired;
use crate::common::problem::Problem;
use crate::frontend::report::Tone;

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Notice {
    pub text: String,
    pub items: Vec<String>,
    pub tone: Tone,
    pub followup: Option<(&'static str, Followup)>,
    /// Text to copy by hand, where the clipboard refused it.
    pub to_copy: Option<String>,
}

/// What a notice's button does.
#[derive(Debug, Clone, PartialEq)]
pub enum Followup {
    Open(Item),
    Export(Item),
    UndoInComparison,
    /// Entries of storage, each with its text.
    PutBack(Vec<(String, String)>),
    Compare,
    AuditRun,
}

/// A file or a link that could not be opened.
#[derive(Debug, Clone, PartialEq)]
pub struct Refused {
    pub name: String,
    pub problem: Problem,
    /// What it held, with its secrets masked, if that was meant to be JSON.
    pub text: Option<String>,
    pub repaired: Option<Repaired>,
    pub is_link: bool,
}

impl Refused {
    pub fn of(name: &str, problem: Problem) -> Self {
        Self { name: name.into(), problem, text: None, repaired: None, is_link: false }
    }

    pub fn of_link(problem: Problem) -> Self {
        Self { is_link: true, ..Self::of("The link", problem) }
    }
}

impl Notice {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn failure(text: &str) -> Self {
        Self { tone: Tone::Bad, ..Self::new(text) }
    }

    pub fn of_repair(changes: Vec<String>) -> Self {
        Self { items: changes, ..Self::new("Repaired, with these changes:") }
    }

    pub fn offering(self, label: &'static str, followup: Followup) -> Self {
        Self { followup: Some((label, followup)), ..self }
    }

    /// Both in one. A failure keeps its tone and its button.
    pub fn and(self, later: Self) -> Self {
        let text = format!("{} {}", self.text, later.text);
        let items = [&self.items[..], &later.items].concat();
        let (first, second) = if later.tone == Tone::Bad { (later, self) } else { (self, later) };
        Self {
            text,
            items,
            tone: first.tone,
            followup: first.followup.or(second.followup),
            to_copy: first.to_copy.or(second.to_copy),
        }
    }

    /// Whether it may go away by itself: it tells of no loss, and its button leads nowhere that Recent does not.
    pub fn is_passing(&self) -> bool {
        self.tone == Tone::Neutral
            && self.items.is_empty()
            && matches!(self.followup, None | Some((_, Followup::Open(_))))
    }
}
