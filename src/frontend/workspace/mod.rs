//! What a person has open, and every change to it. It knows nothing of browsers. Each part uses only those listed before
//! it.

// The three things that can be open: a run, a record and a comparison.
mod draft;
mod what_if;

mod migration;

pub mod comparison;
pub mod examples;

// What follows from a run, and the controls that change it or a record.
mod explored;
pub mod form_words;
pub mod inputs;
pub mod options;
pub mod settings;

// How they are saved and shared.
mod item;
mod showing;

mod keeper;
mod links;

// All three together, and what can be done to them.
mod arrival;
mod history;
mod notice;
mod state;

mod comparing;
mod editing;
mod importing;
mod prices;
mod sharing;
mod visit;

#[cfg(test)]
mod tests;

pub use arrival::Arrival;
pub use draft::{BLANK_RECORD, Draft};
pub use explored::{Explored, Provenance};
pub use history::Way;
pub use item::{Item, ItemKind};
pub use keeper::{Recent, Stored, Surroundings};
pub use notice::{Followup, Notice, Refused};
pub use sharing::Exported;
pub use showing::{Form, Showing, Tab};
pub use state::Workspace;
pub use visit::Visit;
pub use what_if::WhatIf;
