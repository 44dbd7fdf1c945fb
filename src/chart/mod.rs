//! Charts as plain shapes, ready to be drawn as SVG.

mod canvas;
mod point;
mod prefill;
mod scale;
mod training;

pub use canvas::{Chart, HEIGHT, WIDTH};
pub use point::{Point, Subject};

use crate::plan::Candidate;
use crate::quantity::Unit;
use crate::scenario::Mode;

pub fn charts(current: &Candidate, best: Option<&Candidate>, limit: Option<f64>, unit: Unit) -> Vec<Chart> {
    match current.scenario.mode {
        Mode::Training => training::charts(current, best, limit, unit),
        Mode::Prefill => prefill::charts(current, unit),
    }
}
