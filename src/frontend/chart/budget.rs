//! What a job costs against how long it takes, on each type and number of GPUs.

use super::canvas::Canvas;
use super::scale::Axis;
use super::shapes::{Chart, Colour, Readout, Size};
use crate::common::quantity::print::{count, duration, roughly};
use crate::estimator::gpu;
use crate::frontend::report::hardware::{GpuQuotes, Quote, Terms};

const COLOURS: [Colour; 6] = [Colour::Blue, Colour::Orange, Colour::Teal, Colour::Pink, Colour::Green, Colour::Purple];
/// Without any price, so many types are drawn by their GPU-hours.
const UNPRICED: usize = 4;

/// `all` has the best type first. None until a type has a time.
pub fn cost_against_time(terms: &Terms, all: &[GpuQuotes], size: Size, subject: String) -> Option<Chart> {
    let timed = || all.iter().filter(|row| row.pace().is_some());
    let mut rows: Vec<&GpuQuotes> = timed().filter(|row| terms.price(&row.gpu).is_some()).take(COLOURS.len()).collect();
    let has_prices = !rows.is_empty();
    if !has_prices {
        let is_drawn = |(place, row): &(usize, &GpuQuotes)| *place < UNPRICED || row.gpu == terms.own_gpu;
        rows = timed().enumerate().filter(is_drawn).map(|(_, row)| row).collect();
    }
    let place = |gpu: &str, quote: &Quote| {
        let amount = if has_prices { terms.cost(gpu, quote) } else { terms.gpu_hours(quote) };
        Some((terms.hours(quote)? / 24.0, amount?))
    };
    let places = |row: &GpuQuotes| Vec::from_iter(row.quotes.iter().filter_map(|quote| place(&row.gpu, quote)));
    let (mut days, amounts): (Vec<f64>, Vec<f64>) = rows.iter().flat_map(|row| places(row)).unzip();
    days.first()?;
    let deadline = terms.deadline_hours.map(|hours| hours / 24.0);
    days.extend(deadline);
    let y =
        Axis::linear(if has_prices { "Total cost, roughly" } else { "GPU-hours, until you give a price" }, &amounts);
    let mut canvas = Canvas::with_margin("Cost against time", size, Axis::logarithmic("Days", &days), y);
    deadline.into_iter().for_each(|deadline| canvas.bound(deadline, "your deadline"));
    for (row, colour) in rows.into_iter().zip(COLOURS) {
        let line = places(row);
        canvas.line(colour, &line);
        canvas.dots(colour, 9.0, &line);
        canvas.name_series(colour, line[0].1, gpu::title(&row.gpu));
        for (quote, (days, amount)) in row.quotes.iter().zip(line) {
            let cost =
                if has_prices { format!("cost {}", roughly(amount)) } else { format!("{} GPU-hours", roughly(amount)) };
            let text = format!("{}: {}, {cost}. {}.", quote.title, duration(86400.0 * days), quote.how);
            canvas.name_dot((days, amount), &format!("× {}", count(quote.gpus)));
            canvas.point((days, amount), Readout { text, patch: Some(quote.patch.clone()) });
        }
    }
    Some(canvas.finish(subject))
}
