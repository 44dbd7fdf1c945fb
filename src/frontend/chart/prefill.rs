//! Chunk sizes and cache types against each other.

use super::Subject;
use super::canvas::Canvas;
use super::scale::Axis;
use super::shapes::{Chart, Colour};
use crate::common::quantity::print::short_tokens;
use crate::estimator::cost::{self, Estimate};
use crate::estimator::plan::sweep;
use crate::estimator::scenario::{CacheType, Scenario};

const TIME: &str = "Wait for the first token, roughly, s";

type Series = (String, Vec<(Scenario, Estimate)>);

impl Subject<'_> {
    /// Far below zero, headroom would flatten the part of a chart that matters.
    fn headroom(&self, estimate: &Estimate) -> f64 {
        estimate.headroom_bytes().max(-estimate.capacity_bytes) / self.unit.size()
    }

    fn headroom_canvas(&self, title: &str, x: Axis, series: &[Series]) -> Canvas {
        let y = Axis::linear(
            &format!("Headroom, {}", self.unit.name()),
            &values(series, |estimate| self.headroom(estimate), None),
        );
        let mut canvas = Canvas::with_margin(title, self.size, x, y);
        canvas.shade(0.0, false);
        canvas.level(0.0, "no headroom");
        canvas
    }

    fn latency_budget(&self) -> Option<f64> {
        self.scenario.latency_budget_ms.map(|budget| budget / 1000.0)
    }

    fn drawn(&self, mut canvas: Canvas, series: &[Series], at: impl Fn(&Scenario, &Estimate) -> (f64, f64)) -> Chart {
        for ((name, points), colour) in series.iter().zip([Colour::Blue, Colour::Orange, Colour::Teal]) {
            let line: Vec<_> = points.iter().map(|(setting, estimate)| at(setting, estimate)).collect();
            canvas.line(colour, &line);
            canvas.dots(colour, 7.0, &line);
            canvas.name_series(colour, line[line.len() - 1].1, name);
            for (&place, (setting, estimate)) in line.iter().zip(points) {
                canvas.point(place, self.readout(setting, estimate));
            }
        }
        canvas.finish(self.scenario.describe_run())
    }
}

fn seconds(estimate: &Estimate) -> f64 {
    estimate.seconds().unwrap_or(0.0)
}

fn values(series: &[Series], value: impl Fn(&Estimate) -> f64, also: Option<f64>) -> Vec<f64> {
    series.iter().flat_map(|(_, points)| points).map(|(_, estimate)| value(estimate)).chain(also).collect()
}

/// The GPU's rates must be known.
pub fn headroom_against_time(subject: Subject) -> Chart {
    let with_cache = |kv_dtype| sweep::chunk_sizes(&subject.scenario.changed(|s| s.kv_dtype = kv_dtype));
    let series =
        [("Full-width cache".into(), with_cache(None)), ("fp8 cache".into(), with_cache(Some(CacheType::Fp8)))];
    let x = Axis::linear(TIME, &values(&series, seconds, subject.latency_budget()));
    let mut canvas = subject.headroom_canvas("Headroom against time, for each chunk size", x, &series);
    subject.latency_budget().into_iter().for_each(|budget| canvas.bound(budget, "your budget"));
    subject.drawn(canvas, &series, |_, estimate| (seconds(estimate), subject.headroom(estimate)))
}

fn by_length(scenario: &Scenario, lengths: &[f64]) -> [Series; 3] {
    [None, Some(8192.0), Some(512.0)].map(|chunk| {
        let at = |&length: &f64| {
            let setting = scenario.changed(|s| (s.sequence_length, s.chunk_tokens) = (length, chunk));
            let setting = if chunk.is_none() { setting.unchunked() } else { setting };
            (setting.clone(), cost::estimate(&setting))
        };
        let name = chunk.map_or("All at once".into(), |chunk| format!("Chunks of {}", short_tokens(chunk)));
        (name, lengths.iter().map(at).collect())
    })
}

pub fn headroom_against_length(subject: Subject) -> Chart {
    let lengths = sweep::lengths(subject.scenario);
    let series = by_length(subject.scenario, &lengths);
    let canvas = subject.headroom_canvas("Headroom against prompt length", Axis::lengths(&lengths), &series);
    subject.drawn(canvas, &series, |setting, estimate| (setting.sequence_length, subject.headroom(estimate)))
}

/// The GPU's rates must be known.
pub fn time_against_length(subject: Subject) -> Chart {
    let lengths = sweep::lengths(subject.scenario);
    let series = by_length(subject.scenario, &lengths);
    let y = Axis::logarithmic(TIME, &values(&series, seconds, subject.latency_budget()));
    let mut canvas = Canvas::with_margin("First token against prompt length", subject.size, Axis::lengths(&lengths), y);
    subject.latency_budget().into_iter().for_each(|budget| canvas.level(budget, "your budget"));
    subject.drawn(canvas, &series, |setting, estimate| (setting.sequence_length, seconds(estimate)))
}
