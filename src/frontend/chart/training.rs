//! The policies against each other.

use super::Subject;
use super::canvas::Canvas;
use super::scale::Axis;
use super::shapes::{Chart, Colour};
use crate::common::quantity::print::percent;
use crate::estimator::cost::Estimate;
use crate::estimator::plan::sweep;
use crate::estimator::scenario::Policy;

fn colour(policy: Policy) -> Colour {
    match policy {
        Policy::None => Colour::Slate,
        Policy::CoreAttention => Colour::Purple,
        Policy::Attention => Colour::Pink,
        Policy::Mlp => Colour::Green,
        Policy::KeepMatmuls => Colour::Teal,
        Policy::KeepAlternateMatmuls => Colour::Grey,
        Policy::KeepAttention => Colour::Orange,
        Policy::Full => Colour::Blue,
    }
}

fn mark_usable(canvas: &mut Canvas, subject: Subject) {
    if subject.usable() > 0.0 {
        canvas.shade(subject.usable(), true);
        canvas.level(subject.usable(), &format!("usable {}", subject.unit.bytes(subject.scenario.usable_bytes())));
    }
}

fn limit_name(limit: f64) -> String {
    format!("your limit, {}", percent(limit))
}

/// `current` is the scenario's own estimate.
pub fn peak_against_tax(subject: Subject, current: &Estimate) -> Chart {
    let Subject { scenario, unit, size, .. } = subject;
    let at = |estimate: &Estimate| (estimate.tax_percent(), estimate.peak_bytes() / unit.size());
    let policies = sweep::usable_policies(scenario);
    let named = sweep::policies_by_length(scenario, &policies, &[scenario.sequence_length]).concat();
    let frontier = sweep::frontier(scenario);
    let mixes: Vec<_> = frontier.iter().map(|(_, estimate)| at(estimate)).collect();
    let limits = (subject.limit_on_chart().unwrap_or(0.0), subject.usable());
    let (taxes, peaks): (Vec<f64>, Vec<f64>) = named.iter().chain([current]).map(at).chain([limits]).unzip();
    let x = Axis::linear("FLOP tax, % of the forward pass", &taxes);
    let mut canvas = Canvas::new("Peak against tax", size, x, Axis::linear(&format!("Peak, {}", unit.name()), &peaks));
    mark_usable(&mut canvas, subject);
    subject.limit_on_chart().into_iter().for_each(|limit| canvas.bound(limit, &limit_name(limit)));

    canvas.line(Colour::Grey, &mixes);
    canvas.dots(Colour::Grey, 6.0, &mixes);
    canvas.name_series(Colour::Grey, 0.0, "Best mixes of policies over the layers");
    for (policy, estimate) in policies.into_iter().zip(&named) {
        canvas.dots(colour(policy), 12.0, &[at(estimate)]);
        canvas.name_dot(at(estimate), &policy.title());
        canvas.point(at(estimate), subject.readout(&scenario.with_policy(policy), estimate));
    }
    if scenario.uniform_policy().is_none() {
        canvas.dots(Colour::Ink, 8.0, &[at(current)]);
        canvas.name_dot(at(current), "In use");
        canvas.point(at(current), subject.readout(scenario, current));
    }
    for (policies, estimate) in frontier {
        let mix = scenario.with_policies(&policies);
        if mix.uniform_policy().is_none() && mix != *scenario {
            canvas.point(at(&estimate), subject.readout(&mix, &estimate));
        }
    }
    canvas.finish(scenario.describe_run())
}

pub fn peak_against_length(subject: Subject) -> Chart {
    let (sweep, unit) = (Sweep::of(subject), subject.unit);
    let peak = |estimate: &Estimate| estimate.peak_bytes() / unit.size();
    let peaks = sweep.values(peak, Some(subject.usable()).filter(|&usable| usable > 0.0));
    let mut canvas =
        sweep.canvas("Peak against context length", Axis::logarithmic(&format!("Peak, {}", unit.name()), &peaks));
    mark_usable(&mut canvas, subject);
    sweep.drawn(canvas, peak)
}

pub fn tax_against_length(subject: Subject) -> Chart {
    let sweep = Sweep::of(subject);
    let taxes = sweep.values(Estimate::tax_percent, subject.limit_on_chart());
    let mut canvas =
        sweep.canvas("Tax against context length", Axis::linear("FLOP tax, % of the forward pass", &taxes));
    subject.limit_on_chart().into_iter().for_each(|limit| canvas.level(limit, &limit_name(limit)));
    sweep.drawn(canvas, Estimate::tax_percent)
}

/// Each policy at each length.
struct Sweep<'a> {
    subject: Subject<'a>,
    policies: Vec<Policy>,
    lengths: Vec<f64>,
    estimates: Vec<Vec<Estimate>>,
}

impl<'a> Sweep<'a> {
    fn of(subject: Subject<'a>) -> Self {
        let (policies, lengths) = (sweep::usable_policies(subject.scenario), sweep::lengths(subject.scenario));
        Self { subject, estimates: sweep::policies_by_length(subject.scenario, &policies, &lengths), policies, lengths }
    }

    fn values(&self, value: impl Fn(&Estimate) -> f64, also: Option<f64>) -> Vec<f64> {
        self.estimates.iter().flatten().map(value).chain(also).collect()
    }

    fn canvas(&self, title: &str, y: Axis) -> Canvas {
        Canvas::with_margin(title, self.subject.size, Axis::lengths(&self.lengths), y)
    }

    fn drawn(&self, mut canvas: Canvas, value: impl Fn(&Estimate) -> f64) -> Chart {
        let scenario = self.subject.scenario;
        for (index, &policy) in self.policies.iter().enumerate() {
            let mut line = Vec::new();
            for (&length, estimates) in self.lengths.iter().zip(&self.estimates) {
                let (setting, estimate) =
                    (scenario.with_policy(policy).changed(|s| s.sequence_length = length), &estimates[index]);
                canvas.point((length, value(estimate)), self.subject.readout(&setting, estimate));
                line.push((length, value(estimate)));
            }
            canvas.line(colour(policy), &line);
            canvas.dots(colour(policy), 6.0, &line);
            canvas.name_series(colour(policy), line[line.len() - 1].1, &policy.title());
        }
        canvas.finish(scenario.describe_run())
    }
}
