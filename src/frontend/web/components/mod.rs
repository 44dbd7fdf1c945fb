//! The parts that views are built from. Users' text only ever becomes text nodes and attribute values.

mod blocks;
mod button;
mod chart;
mod field;
mod fold;
mod keyed;
mod memory_bar;
mod menu;
mod problems;
mod rewrite;
mod select;
mod source;
mod tabs;

pub use blocks::Blocks;
pub use button::{Button, Look};
pub use chart::{ChartView, chart_size};
pub use field::{Field, FieldIds, FormProblems, PlainInput, Segmented, SelectInput, TextArea, TextInput, unique_id};
pub use fold::Fold;
pub use keyed::Keyed;
pub use memory_bar::MemoryBar;
pub use menu::{Menu, MenuHeading, MenuItem};
pub use problems::{ProblemList, Repairs};
pub use rewrite::{ChangedLines, RewriteView};
pub use select::Select;
pub use source::Source;
pub use tabs::Tabs;

use crate::frontend::report::Tone;

/// The class that gives an element its tone's colour and sign.
pub fn tone_class(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Caution => "caution",
        Tone::Bad => "bad",
        Tone::Neutral => "neutral",
    }
}

/// For ARIA's states, which are words where HTML's are present or absent.
pub fn aria(state: bool) -> &'static str {
    if state { "true" } else { "false" }
}

/// A share as a CSS length.
pub fn css_percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}
