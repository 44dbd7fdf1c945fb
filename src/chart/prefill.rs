use super::canvas::{COLOURS, Canvas, Chart};
use super::scale::Axis;
use crate::cost::{self, Estimate};
use crate::plan::{Candidate, sweep};
use crate::quantity::Unit;
use crate::quantity::print::short_tokens;
use crate::scenario::Scenario;

type Series = (String, Vec<(Scenario, Estimate)>);
type Value<'a> = &'a dyn Fn(&Scenario, &Estimate) -> f64;

pub fn charts(current: &Candidate, unit: Unit) -> Vec<Chart> {
    let scenario = &current.scenario;
    let with_cache = |fp8: bool| scenario.changed(&|s| s.prefill.fp8_cache = fp8);
    let by_chunk = [("full-width cache", false), ("fp8 cache", true)]
        .map(|(name, fp8)| (name.into(), sweep::chunk_sizes(&with_cache(fp8))));
    let lengths = sweep::lengths(scenario);
    let by_length = [None, Some(8192.0), Some(512.0)].map(|chunk| {
        let at = |&length: &f64| {
            let scenario = Scenario { length, ..scenario.changed(&|s| s.prefill.chunk = chunk) };
            let scenario = if chunk.is_none() { scenario.unchunked() } else { scenario };
            (scenario.clone(), cost::estimate(&scenario))
        };
        (
            chunk.map_or("all at once".into(), |chunk| format!("chunks of {}", short_tokens(chunk))),
            lengths.iter().map(at).collect(),
        )
    });

    // Far below zero, headroom would flatten the part of a chart that matters.
    let headroom: Value = &|_, estimate| estimate.headroom().max(-estimate.capacity) / unit.size();
    let seconds: Value = &|_, estimate| estimate.seconds().unwrap_or(0.0);
    let length: Value = &|scenario, _| scenario.length;
    let budget = scenario.prefill.latency_budget_ms.map(|budget| budget / 1000.0);
    let headroom_axis = |series| {
        Axis::linear(
            &format!("Headroom, {} (cut off at minus the capacity)", unit.name()),
            &values(series, headroom, None),
        )
    };

    let mut canvas = Canvas::new("Headroom against prompt length", Axis::lengths(&lengths), headroom_axis(&by_length));
    canvas.level(0.0, "no headroom");
    let mut charts = vec![drawn(canvas, &by_length, length, headroom)];
    if current.estimate().time.is_none() {
        return charts;
    }
    let axis =
        Axis::linear("First token, s (an estimate); a dot for each chunk size", &values(&by_chunk, seconds, budget));
    let mut canvas = Canvas::new("Headroom against time to first token", axis, headroom_axis(&by_chunk));
    canvas.level(0.0, "no headroom");
    budget.into_iter().for_each(|budget| canvas.bound(budget, "budget"));
    charts.insert(0, drawn(canvas, &by_chunk, seconds, headroom));

    let axis = Axis::logarithmic("First token, s (logarithmic; an estimate)", &values(&by_length, seconds, budget));
    let mut canvas = Canvas::new("First token against prompt length", Axis::lengths(&lengths), axis);
    budget.into_iter().for_each(|budget| canvas.level(budget, "budget"));
    charts.push(drawn(canvas, &by_length, length, seconds));
    charts
}

fn values(series: &[Series], value: Value, also: Option<f64>) -> Vec<f64> {
    series
        .iter()
        .flat_map(|(_, points)| points)
        .map(|(scenario, estimate)| value(scenario, estimate))
        .chain(also)
        .collect()
}

fn drawn(mut canvas: Canvas, series: &[Series], x: Value, y: Value) -> Chart {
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
