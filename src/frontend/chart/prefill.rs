use super::canvas::{COLOURS, Canvas, Chart};
use super::scale::Axis;
use crate::common::quantity::Unit;
use crate::common::quantity::print::short_tokens;
use crate::estimator::cost::{self, Estimate};
use crate::estimator::plan::{Candidate, sweep};
use crate::estimator::scenario::{CacheType, Scenario};

type Series = (String, Vec<(Scenario, Estimate)>);

/// Far below zero, headroom would flatten the part of a chart that matters.
fn headroom(estimate: &Estimate, unit: Unit) -> f64 {
    estimate.headroom_bytes().max(-estimate.capacity_bytes) / unit.size()
}

fn seconds(_: &Scenario, estimate: &Estimate) -> f64 {
    estimate.seconds().unwrap_or(0.0)
}

fn latency_budget(scenario: &Scenario) -> Option<f64> {
    scenario.latency_budget_ms.map(|budget| budget / 1000.0)
}

fn headroom_canvas(title: &'static str, x: Axis, series: &[Series], unit: Unit) -> Canvas {
    let label = format!("Headroom, {} (cut off at minus the capacity)", unit.name());
    let mut canvas = Canvas::new(title, x, Axis::linear(&label, &values(series, |_, e| headroom(e, unit), None)));
    canvas.level(0.0, "no headroom");
    canvas
}

pub fn at_one_length(current: &Candidate, unit: Unit) -> Vec<Chart> {
    if current.estimate().time.is_none() {
        return Vec::new();
    }
    let (scenario, budget) = (&current.scenario, latency_budget(&current.scenario));
    let with_cache = |kv_dtype| sweep::chunk_sizes(&Scenario { kv_dtype, ..scenario.clone() });
    let series =
        [("full-width cache".into(), with_cache(None)), ("fp8 cache".into(), with_cache(Some(CacheType::Fp8)))];
    let axis =
        Axis::linear("First token, s (an estimate); a dot for each chunk size", &values(&series, seconds, budget));
    let mut canvas = headroom_canvas("Headroom against time to first token", axis, &series, unit);
    budget.into_iter().for_each(|budget| canvas.bound(budget, "budget"));
    vec![drawn(canvas, &series, seconds, |_, estimate| headroom(estimate, unit))]
}

pub fn over_lengths(scenario: &Scenario, lengths: &[f64], unit: Unit) -> Vec<Chart> {
    let series: [Series; 3] = [None, Some(8192.0), Some(512.0)].map(|chunk| {
        let at = |&length: &f64| {
            let scenario = Scenario { sequence_length: length, chunk_tokens: chunk, ..scenario.clone() };
            let scenario = if chunk.is_none() { scenario.unchunked() } else { scenario };
            (scenario.clone(), cost::estimate(&scenario))
        };
        let name = chunk.map_or("all at once".into(), |chunk| format!("chunks of {}", short_tokens(chunk)));
        (name, lengths.iter().map(at).collect())
    });
    let length = |scenario: &Scenario, _: &Estimate| scenario.sequence_length;
    let canvas = headroom_canvas("Headroom against prompt length", Axis::lengths(lengths), &series, unit);
    let mut charts = vec![drawn(canvas, &series, length, |_, estimate| headroom(estimate, unit))];
    if series[0].1[0].1.time.is_some() {
        let budget = latency_budget(scenario);
        let axis = Axis::logarithmic("First token, s (logarithmic; an estimate)", &values(&series, seconds, budget));
        let mut canvas = Canvas::new("First token against prompt length", Axis::lengths(lengths), axis);
        budget.into_iter().for_each(|budget| canvas.level(budget, "budget"));
        charts.push(drawn(canvas, &series, length, seconds));
    }
    charts
}

fn values(series: &[Series], value: impl Fn(&Scenario, &Estimate) -> f64, also: Option<f64>) -> Vec<f64> {
    series
        .iter()
        .flat_map(|(_, points)| points)
        .map(|(scenario, estimate)| value(scenario, estimate))
        .chain(also)
        .collect()
}

fn drawn(
    mut canvas: Canvas,
    series: &[Series],
    x: impl Fn(&Scenario, &Estimate) -> f64,
    y: impl Fn(&Scenario, &Estimate) -> f64,
) -> Chart {
    for ((name, points), colour) in series.iter().zip([COLOURS[5], COLOURS[2], COLOURS[4]]) {
        let line: Vec<_> =
            points.iter().map(|(scenario, estimate)| (x(scenario, estimate), y(scenario, estimate))).collect();
        canvas.line(colour, &line);
        canvas.dots(colour, "5", &line);
        canvas.name_dot(colour, line[line.len() - 1], name);
        for (&at, (scenario, _)) in line.iter().zip(points) {
            canvas.point(at, scenario.clone().into());
        }
    }
    canvas.finish()
}
