//! The error of each reference case, in a row for its kind of evidence.

use itertools::Itertools;

use super::canvas::Canvas;
use super::scale::Axis;
use super::shapes::{Chart, Colour, Readout, Size};
use crate::frontend::report::accuracy::{Accuracy, Case, signed_percent};

/// A row's dots are spread over so many lines, so that equal errors do not hide each other.
const LINES: usize = 7;

pub fn errors(accuracy: &Accuracy, size: Size) -> Chart {
    let rows = accuracy.kinds.len() as f64;
    let middle = |row: usize| rows - row as f64 - 0.5;
    let all = accuracy.kinds.iter().flat_map(|kind| &kind.cases).map(Case::error_percent).collect_vec();
    let names = accuracy.kinds.iter().enumerate().map(|(row, kind)| (middle(row), &kind.name[..])).collect_vec();
    let x = Axis::linear("Error of the estimate, %", &all);
    let mut canvas =
        Canvas::new("The error of each case", size, x, Axis::named("Left of 0, the real run took more", rows, &names));
    canvas.dashed(&[(0.0, 0.0), (0.0, rows)]);
    for (row, kind) in accuracy.kinds.iter().enumerate() {
        let cases = kind
            .cases
            .iter()
            .sorted_by(|one, other| one.error_percent().total_cmp(&other.error_percent()))
            .collect_vec();
        let height = |index: usize| middle(row) + 0.5 * ((index * 3 % LINES) as f64 / (LINES - 1) as f64 - 0.5);
        let places = cases.iter().enumerate().map(|(index, case)| (case.error_percent(), height(index))).collect_vec();
        canvas.dots(
            Colour::Blue,
            4.0,
            &places.iter().copied().unique_by(|(x, y)| [(10.0 * x) as i64, (100.0 * y) as i64]).collect_vec(),
        );
        for (case, place) in cases.into_iter().zip(places) {
            let text = format!("{}: {} in {}.", case.label, signed_percent(case.error_percent()), case.figure);
            canvas.point(place, Readout { text, patch: None });
        }
    }
    canvas.finish("All reference cases".into())
}
