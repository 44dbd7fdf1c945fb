//! Each reference peak against its estimate.

use super::canvas::Canvas;
use super::scale::Axis;
use super::shapes::{Chart, Colour, Readout, Size};
use crate::common::quantity::print::{figure, several};
use crate::frontend::report::accuracy::Case;

/// `subject` says where the cases come from.
pub fn estimate_against_reference(cases: &[&Case], subject: &str, size: Size) -> Chart {
    let places: Vec<_> = cases.iter().map(|case| (case.reference_gib, case.estimate_gib)).collect();
    let all: Vec<f64> = places.iter().flat_map(|&(reference, estimate)| [reference, estimate]).collect();
    let (x, y) = (Axis::logarithmic("Reference peak, GiB", &all), Axis::logarithmic("Estimated peak, GiB", &all));
    let (least, most) = x.ends();
    let mut canvas = Canvas::new("Estimate against measurement", size, x, y);
    canvas.dashed(&[(least, least), (most, most)]);
    canvas.name_series(Colour::Quiet, most, "On the line, the estimate is exact");
    canvas.dots(Colour::Blue, 6.0, &places);
    canvas.name_series(Colour::Blue, least, &several(cases.len(), "case"));
    for (case, place) in cases.iter().zip(places) {
        let [reference, estimate] = [case.reference_gib, case.estimate_gib].map(figure);
        let text =
            format!("{}: {reference} GiB, estimated as {estimate} GiB, an error of {} %.", case.label, case.error);
        canvas.point(place, Readout { text, patch: None });
    }
    canvas.finish(subject.into())
}
