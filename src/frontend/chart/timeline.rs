//! Memory from the start of a training step to its end.

use super::Subject;
use super::canvas::Canvas;
use super::scale::Axis;
use super::shapes::{Chart, Colour};
use crate::common::words::capitalised;
use crate::estimator::cost::{self, Estimate, MemoryPart, Moment};

/// `estimate` is the scenario's own.
pub fn through_a_step(subject: Subject, estimate: &Estimate) -> Chart {
    let Subject { scenario, unit, size, .. } = subject;
    let (moments, usable) = (cost::timeline(scenario, estimate), estimate.usable_bytes().max(0.0));
    // The loss and the optimizer are single moments; they get the width of several layers, so that they show.
    let broad = (moments.len() as f64 / 24.0).max(1.0);
    let mut edges = vec![0.0];
    for (moment, _) in &moments {
        let width = match moment {
            Moment::Forward(_) | Moment::Backward(_) => 1.0,
            // Each of these is a whole pass, and has room for its name.
            Moment::Generation => 6.0 * broad,
            Moment::OldPolicy | Moment::TowerForward => 4.0 * broad,
            Moment::Reference if scenario.generates() => 4.0 * broad,
            _ => broad,
        };
        edges.push(edges[edges.len() - 1] + width);
    }
    let middle_of = |is_meant: fn(&Moment) -> bool| {
        let from = moments.iter().position(|(moment, _)| is_meant(moment))?;
        Some((edges[from] + edges[moments.iter().rposition(|(moment, _)| is_meant(moment))? + 1]) / 2.0)
    };
    let ticks = [
        (middle_of(|moment| *moment == Moment::Generation), "generate"),
        (middle_of(|moment| *moment == Moment::OldPolicy), "old"),
        (middle_of(|moment| *moment == Moment::Reference).filter(|_| scenario.generates()), "ref."),
        (middle_of(|moment| *moment == Moment::TowerForward), "tower"),
        (middle_of(|moment| matches!(moment, Moment::Forward(_))), "forward"),
        (middle_of(|moment| matches!(moment, Moment::Head | Moment::LossBackward)), "loss"),
        (middle_of(|moment| matches!(moment, Moment::Backward(_))), "backward"),
        (middle_of(|moment| *moment == Moment::Optimizer), "update"),
        (middle_of(|moment| *moment == Moment::Evaluation), "eval"),
    ];
    let ticks: Vec<_> = ticks.into_iter().filter_map(|(at, name)| Some((at?, name))).collect();
    let x = Axis::named("One training step", edges[moments.len()], &ticks);
    let y = Axis::linear(
        &format!("Memory in use, {}", unit.name()),
        &[estimate.peak_bytes() / unit.size(), usable / unit.size()],
    );
    let mut canvas = Canvas::with_margin("Memory through one step", size, x, y);

    let depths = |part: MemoryPart| moments.iter().map(|(_, live)| live[part] / unit.size()).collect();
    canvas.stack(
        &edges,
        MemoryPart::ALL.iter().map(|&part| (Colour::of_part(part), capitalised(part.described()), depths(part))),
    );
    canvas.level(usable / unit.size(), &format!("usable {}", unit.bytes(usable)));
    for (index, (moment, live)) in moments.iter().enumerate() {
        let (total, largest) = (unit.bytes(live.total()), live.largest());
        let text = format!(
            "{total} {}. The largest part is the {}, {}.",
            moment.described(),
            largest.described(),
            unit.bytes(live[largest])
        );
        canvas.moment(((edges[index] + edges[index + 1]) / 2.0, live.total() / unit.size()), text);
    }
    canvas.finish(format!("{}; {}", scenario.describe_run(), scenario.describe_plan()))
}
