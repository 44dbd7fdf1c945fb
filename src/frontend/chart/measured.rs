//! A snapshot's timeline, part by part, under the lines of our estimates.

use itertools::Itertools;

use super::canvas::Canvas;
use super::scale::Axis;
use super::shapes::{Chart, Colour, Size};
use crate::common::quantity::{GIB, Unit};
use crate::common::words::capitalised;
use crate::estimator::cost::{self, Estimate, MemoryPart, Moment};
use crate::estimator::measured::{Agreement, Gap, NamedGroup, POINTS, Recording};
use crate::estimator::scenario::{Mode, Scenario};

const MIB: f64 = GIB / 1024.0;
/// A part is shown from this share of the whole.
const LEAST_SHARE: f64 = 0.005;
const FORWARD: f64 = POINTS[0] as f64;
const PASSES: f64 = FORWARD + POINTS[1] as f64;
const WHOLE: f64 = PASSES + POINTS[2] as f64;

/// None for a log.
pub fn timeline(gap: &Gap, unit: Unit, size: Size) -> Option<Chart> {
    let recording = gap.measurement.recording.as_ref()?;
    let parts = series(gap, recording);
    let totals = (0..WHOLE as usize).map(|point| parts.iter().map(|part| part.bytes[point]).sum::<f64>()).collect_vec();
    let explained = gap.explanations.first().filter(|_| gap.agreement() == Agreement::Explained);
    let as_it_ran = explained.map(|one| {
        let counted = line(recording, &one.scenario, &one.estimate);
        counted.into_iter().map(|(x, bytes)| (x, bytes + one.kept_bytes())).collect()
    });
    let lines = [line(recording, &gap.scenario, &gap.estimate)].into_iter().chain(as_it_ran).collect_vec();

    let x = match recording.shows_pass {
        true => {
            let ticks = [
                (FORWARD / 2.0, "forward"),
                (FORWARD + 1.0, "loss"),
                (FORWARD.midpoint(PASSES), "backward"),
                (PASSES.midpoint(WHOLE), "update"),
            ];
            Axis::named("The fullest micro-batch and its update", WHOLE, &ticks)
        }
        false => Axis::named("The whole recording", WHOLE, &[]),
    };
    let heights = totals.iter().copied().chain(lines.iter().flatten().map(|&(_, bytes)| bytes));
    let y = Axis::linear(
        &format!("Measured memory, {}", unit.name()),
        &heights.map(|bytes| bytes / unit.size()).collect_vec(),
    );
    let mut canvas = Canvas::with_margin("Measured memory against the estimate", size, x, y);
    let edges = (0..=WHOLE as u32).map(f64::from).collect_vec();
    let in_depths = |part: &Series| {
        (part.colour, capitalised(part.name), part.bytes.iter().map(|bytes| bytes / unit.size()).collect())
    };
    canvas.stack(&edges, parts.iter().map(in_depths));
    let in_unit = |line: &[(f64, f64)]| line.iter().map(|&(x, bytes)| (x, bytes / unit.size())).collect_vec();
    let names = [(Colour::Ink, "Estimate, as stated"), (Colour::Bad, "Estimate, as it ran")];
    for (line, (colour, name)) in lines.iter().map(|line| in_unit(line)).zip(names) {
        canvas.line(colour, &line);
        canvas.name_series(
            colour,
            line.last().map_or(0.0, |&(_, height)| height),
            if explained.is_some() { name } else { "Estimate" },
        );
    }
    for (point, total) in totals.iter().enumerate() {
        let live = parts.iter().filter(|part| part.bytes[point] >= LEAST_SHARE * total);
        let live = live.map(|part| format!("{} {}", part.name, unit.number(part.bytes[point])));
        canvas.moment(
            (point as f64 + 0.5, total / unit.size()),
            format!("Measured {}: {}.", unit.bytes(*total), live.format(", ")),
        );
    }
    Some(canvas.finish(format!("{}; {}", gap.scenario.describe_run(), gap.scenario.describe_plan())))
}

struct Series {
    name: &'static str,
    colour: Colour,
    /// At each point.
    bytes: Vec<f64>,
}

/// One for each part that is large enough to see, and one for the blocks that were not expected.
fn series(gap: &Gap, recording: &Recording) -> Vec<Series> {
    let (groups, unexpected) = (gap.named_groups(), gap.unexpected());
    let strange = |named: &NamedGroup| {
        let is_listed = unexpected.iter().any(|listed| listed.group == named.group);
        if is_listed { named.unexpected_bytes / named.group.at_peak_bytes } else { 0.0 }
    };
    let added_up = |name, colour, share: &dyn Fn(&NamedGroup) -> f64| {
        let at =
            |point: usize| groups.iter().map(|named| share(named) * f64::from(named.group.live_mib[point]) * MIB).sum();
        Series { name, colour, bytes: (0..WHOLE as usize).map(at).collect() }
    };
    let of_part = |&part: &MemoryPart| {
        let share = |named: &NamedGroup| match part {
            _ if part == named.part => 1.0 - named.optimizer_share,
            MemoryPart::Optimizer => named.optimizer_share,
            _ => 0.0,
        };
        added_up(part.described(), Colour::of_part(part), &|named| share(named) * (1.0 - strange(named)))
    };
    let all = MemoryPart::ALL.iter().map(of_part).chain([added_up("not expected", Colour::Purple, &strange)]);
    all.filter(|one| one.bytes.iter().any(|&bytes| bytes > LEAST_SHARE * recording.tensor_peak_bytes)).collect()
}

/// The highest point of each of our moments, stretched to meet the recording at the loss and at the update. Without
/// those two it is a level at the peak.
fn line(recording: &Recording, scenario: &Scenario, estimate: &Estimate) -> Vec<(f64, f64)> {
    if !recording.shows_pass || scenario.mode == Mode::Prefill {
        return vec![(0.0, estimate.peak_bytes()), (WHOLE, estimate.peak_bytes())];
    }
    let moments = cost::timeline(scenario, estimate);
    let spread = |from: f64, to: f64, is_meant: fn(Moment) -> bool| {
        let own = moments.iter().filter(|(moment, _)| is_meant(*moment)).collect_vec();
        let edge = |index: usize| from + (to - from) * index as f64 / own.len() as f64;
        let corners = own
            .iter()
            .enumerate()
            .flat_map(|(index, (_, live))| [(edge(index), live.total()), (edge(index + 1), live.total())]);
        corners.collect_vec()
    };
    [
        spread(0.0, FORWARD, |moment| matches!(moment, Moment::TowerForward | Moment::Forward(_))),
        spread(FORWARD, FORWARD + 2.0, |moment| matches!(moment, Moment::Head | Moment::LossBackward)),
        spread(FORWARD + 2.0, PASSES, |moment| {
            matches!(moment, Moment::Backward(_) | Moment::TowerBackward | Moment::EndOfBackward)
        }),
        spread(PASSES, WHOLE, |moment| moment == Moment::Optimizer),
    ]
    .concat()
}
