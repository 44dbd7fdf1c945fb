use super::canvas::{COLOURS, Canvas, Chart, INK};
use super::point::Subject;
use super::scale::Axis;
use crate::common::quantity::Unit;
use crate::estimator::cost::{Estimate, MemoryPart, Moment, Pipeline, Step};
use crate::estimator::plan::{Candidate, sweep};
use crate::estimator::scenario::{Policy, Scenario};

pub fn at_one_length(current: &Candidate, best: Option<&Candidate>, limit: Option<f64>, unit: Unit) -> Vec<Chart> {
    vec![peak_against_tax(current, best, limit, unit), through_a_step(current, unit)]
}

pub fn over_lengths(scenario: &Scenario, lengths: &[f64], limit: Option<f64>, unit: Unit) -> Vec<Chart> {
    let sweep = Sweep { scenario, estimates: sweep::policies_by_length(scenario, lengths), lengths };
    let usable = Some(scenario.usable_bytes() / unit.size()).filter(|&usable| usable > 0.0);
    let peaks = sweep.chart(
        "Peak against context length",
        |values| Axis::logarithmic(&format!("Peak, {} (logarithmic)", unit.name()), values),
        |estimate| estimate.peak_bytes() / unit.size(),
        ("usable VRAM", usable),
    );
    let taxes = sweep.chart(
        "Tax against context length",
        |values| Axis::linear("FLOP tax, %", values),
        Estimate::tax_percent,
        ("tax limit", limit),
    );
    vec![peaks, taxes]
}

fn peak_against_tax(current: &Candidate, best: Option<&Candidate>, limit: Option<f64>, unit: Unit) -> Chart {
    let scenario = &current.scenario;
    let at = |estimate: &Estimate| (estimate.tax_percent(), estimate.peak_bytes() / unit.size());
    let named = sweep::policies_by_length(scenario, &[scenario.sequence_length]).concat();
    // With the plan's own loss, the frontier runs through the plan.
    let planned = best.map_or(scenario, |best| &best.scenario);
    let frontier = sweep::frontier(planned);
    let usable = scenario.usable_bytes().max(0.0) / unit.size();
    let all =
        named.iter().chain(best.map(Candidate::estimate)).chain(frontier.iter().map(|(_, estimate)| estimate)).map(at);
    let (taxes, peaks): (Vec<f64>, Vec<f64>) = all.chain([(limit.unwrap_or(0.0), usable)]).unzip();
    let axes = (
        Axis::linear("FLOP tax, % of the forward pass", &taxes),
        Axis::linear(&format!("Peak, {}", unit.name()), &peaks),
    );
    let mut canvas = Canvas::new("Peak against tax", axes.0, axes.1);
    canvas.level(usable, "usable VRAM");
    limit.into_iter().for_each(|limit| canvas.bound(limit, "tax limit"));

    let mixes: Vec<_> = frontier.iter().map(|(_, estimate)| at(estimate)).collect();
    canvas.line(COLOURS[7], &mixes);
    canvas.dots(COLOURS[7], "4", &mixes);
    canvas.name_dot(COLOURS[7], mixes[mixes.len() / 2], "best mixes");
    for (policy, estimate) in scenario.named_policies().iter().zip(&named) {
        canvas.dots(colour(*policy), "9", &[at(estimate)]);
        canvas.name_dot(colour(*policy), at(estimate), policy.name());
        canvas.point(at(estimate), scenario.with_policy(*policy).into());
    }
    if let Some(best) = best {
        canvas.dots(INK, "7", &[at(best.estimate())]);
        canvas.name_dot(INK, at(best.estimate()), "the plan");
        canvas.point(at(best.estimate()), best.scenario.clone().into());
    }
    for (policies, estimate) in frontier {
        canvas.point(at(&estimate), planned.with_policies(&policies).into());
    }
    canvas.finish()
}

fn colour(policy: Policy) -> &'static str {
    match policy {
        Policy::None => COLOURS[0],
        Policy::CoreAttention => COLOURS[1],
        Policy::Attention => COLOURS[2],
        Policy::Mlp => COLOURS[3],
        Policy::KeepMatmuls => COLOURS[4],
        Policy::KeepAlternateMatmuls => "#7a6fe0",
        Policy::KeepAttention => COLOURS[5],
        Policy::Full => COLOURS[6],
    }
}

struct Sweep<'a> {
    scenario: &'a Scenario,
    lengths: &'a [f64],
    estimates: Vec<Vec<Estimate>>,
}

impl Sweep<'_> {
    /// `level` is a line across the chart, with its name. None hides it.
    fn chart(
        &self,
        title: &'static str,
        axis: impl Fn(&[f64]) -> Axis,
        value: impl Fn(&Estimate) -> f64,
        (name, level): (&str, Option<f64>),
    ) -> Chart {
        let values: Vec<f64> = self.estimates.iter().flatten().map(&value).chain(level).collect();
        let mut canvas = Canvas::new(title, Axis::lengths(self.lengths), axis(&values));
        level.into_iter().for_each(|level| canvas.level(level, name));
        for (index, policy) in self.scenario.named_policies().into_iter().enumerate() {
            let mut line = Vec::new();
            for (&length, estimates) in self.lengths.iter().zip(&self.estimates) {
                let estimate = &estimates[index];
                canvas.point(
                    (length, value(estimate)),
                    Scenario { sequence_length: length, ..self.scenario.with_policy(policy) }.into(),
                );
                line.push((length, value(estimate)));
            }
            canvas.line(colour(policy), &line);
            canvas.dots(colour(policy), "4", &line);
            canvas.name(colour(policy), line[line.len() - 1].1, policy.name());
        }
        canvas.finish()
    }
}

fn through_a_step(current: &Candidate, unit: Unit) -> Chart {
    let (scenario, estimate) = (&current.scenario, current.estimate());
    let moments = Pipeline::new(&Step::new(scenario)).stages[estimate.fullest].timeline(&scenario.policies());
    // The loss and the optimizer are single moments; they get the width of several layers, so that they show.
    let broad = (moments.len() as f64 / 24.0).max(1.0);
    let mut edges = vec![0.0];
    for (moment, _) in &moments {
        edges.push(
            edges[edges.len() - 1]
                + if matches!(moment, Moment::Forward(_) | Moment::Backward(_)) { 1.0 } else { broad },
        );
    }
    let end = edges[moments.len()];
    let ticks = [(0.22 * end, "forward"), (0.48 * end, "loss"), (0.72 * end, "backward"), (0.98 * end, "update")];
    let usable = scenario.usable_bytes().max(0.0) / unit.size();
    let axis = Axis::linear(&format!("Live tensors, {}", unit.name()), &[estimate.peak_bytes() / unit.size(), usable]);
    let mut canvas = Canvas::new(
        "Memory through one step",
        Axis::named("The highest point in each block's work", end, &ticks),
        axis,
    );

    let mut floor = vec![0.0; moments.len()];
    let steps = |heights: &[f64]| -> Vec<(f64, f64)> {
        heights
            .iter()
            .enumerate()
            .flat_map(|(index, &height)| [(edges[index], height), (edges[index + 1], height)])
            .collect()
    };
    for (part, colour) in MemoryPart::ALL.iter().copied().zip(COLOURS) {
        let top: Vec<f64> =
            floor.iter().zip(&moments).map(|(below, (_, live))| below + live[part] / unit.size()).collect();
        let widest = (0..top.len())
            .fold(0, |best, index| if top[index] - floor[index] > top[best] - floor[best] { index } else { best });
        if top[widest] > floor[widest] {
            canvas.area(colour, &steps(&top).into_iter().chain(steps(&floor).into_iter().rev()).collect::<Vec<_>>());
            canvas.name(colour, (top[widest] + floor[widest]) / 2.0, part.name());
        }
        floor = top;
    }
    canvas.level(usable, "usable VRAM");
    for (index, (moment, live)) in moments.iter().enumerate() {
        canvas.point(((edges[index] + edges[index + 1]) / 2.0, floor[index]), Subject::Moment(*moment, *live));
    }
    canvas.finish()
}
