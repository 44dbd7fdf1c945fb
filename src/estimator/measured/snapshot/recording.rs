//! The little that is kept of a snapshot: its blocks by size and lifetime, at the peak and through one micro-batch.

use crate::estimator::measured::measurement::is_figure;
use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::blocks::{Block, Blocks, SMALL};
use super::history::History;
use super::steps::{Pass, Update};
use crate::common::words::shortened;

/// The points of the timeline in the forward pass, the backward pass and the update.
pub const POINTS: [usize; 3] = [32, 40, 6];
/// Blocks of all other sizes are added up.
const MOST_GROUPS: usize = 40;

/// How long a block lives, which tells what it is even where the snapshot has no stacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lifetime {
    /// From before the step until after its passes, as weights do.
    Standing,
    /// Likewise, and made by an optimizer's step.
    Optimizer,
    /// From one of the step's passes until after it, as gradients do.
    PastPass,
    /// Made in a pass, and still there after the gradients have gone.
    LeftOver,
    /// From the layers' forward pass until after it.
    Kept,
    Brief,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BlockGroup {
    pub lifetime: Lifetime,
    /// Of each block. None for the group of all other sizes.
    pub size: Option<f64>,
    pub at_peak_bytes: f64,
    /// The most that is alive at once in the micro-batch.
    pub most_bytes: f64,
    /// At each point of the timeline.
    pub live_mib: Vec<u32>,
    /// The line of Python that made the last of them.
    pub origin: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    pub starts_mid_run: bool,
    /// It starts within a micro-batch, and has no whole one.
    pub is_part_of_step: bool,
    /// With none, the timeline is of the whole recording.
    pub optimizer_steps: usize,
    /// Whether the timeline is of one micro-batch and its update.
    pub shows_pass: bool,
    /// The peak without the allocator's rounding, which is what we estimate.
    pub tensor_peak_bytes: f64,
    /// What is alive when an update ends: weights, gradients and optimizer state.
    pub after_update_bytes: Option<f64>,
    pub groups: Vec<BlockGroup>,
}

impl Recording {
    pub(super) fn of(history: &History, blocks: &Blocks, updates: &[Update], pass: Option<Pass>) -> Self {
        let (events, live) = (history.events.len(), &blocks.live_bytes);
        let highest = |range: Range<usize>| range.max_by_key(|&event| live[event]).expect("no range is empty");
        let (peak, spans) = (highest(0..events), spans(events, updates, pass));
        let points = spans.iter().zip(POINTS).flat_map(|(span, count)| slices(span, count)).map(highest).collect_vec();
        let within = pass.map_or(0..events, |pass| pass.start..pass.end + 1);

        let mut by_kind = BTreeMap::<_, Vec<&Block>>::new();
        for block in &blocks.all {
            by_kind.entry((lifetime(block, events, updates, pass), block.bytes)).or_default().push(block);
        }
        let group = |((lifetime, bytes), own): ((Lifetime, u64), Vec<&Block>)| {
            let alive = Census::of(&own);
            let last = own.iter().rev().find(|block| block.is_alive_at(peak)).or(own.last());
            let event = last.and_then(|block| block.birth).map(|birth| &history.events[birth]);
            let at_points = points.iter().map(|&point| alive.at(point) * bytes as f64).collect_vec();
            Tally { lifetime, bytes, at_peak: alive.at(peak), most: alive.most(&within), at_points, event }
        };
        let mut tallies =
            by_kind.into_iter().map(group).filter(|tally| tally.weight() > 0.0).take(MOST_KINDS).collect_vec();
        tallies.sort_by(|one, other| other.weight().total_cmp(&one.weight()));
        let rest = tallies.split_off(MOST_GROUPS.min(tallies.len()));
        let rest = rest.into_iter().sorted_by_key(|tally| tally.lifetime).chunk_by(|tally| tally.lifetime);
        let rest = rest.into_iter().map(|(lifetime, own)| Tally::added_up(lifetime, &own.collect_vec()));
        let starts_mid_run = blocks.all.iter().any(|block| block.birth.is_none() && block.bytes > SMALL);
        Self {
            starts_mid_run,
            is_part_of_step: starts_mid_run && pass.is_none() && !updates.is_empty(),
            optimizer_steps: updates.len(),
            shows_pass: pass.is_some(),
            tensor_peak_bytes: live[peak] as f64,
            after_update_bytes: updates.first().map(|update| live[update.events.end] as f64),
            groups: tallies.iter().map(Tally::group).chain(rest).collect(),
        }
    }

    pub fn is_sound(&self) -> bool {
        let is_sound = |group: &BlockGroup| {
            let figures = [group.at_peak_bytes, group.most_bytes];
            group.live_mib.len() == POINTS.iter().sum::<usize>()
                && figures.into_iter().all(is_figure)
                && group.size.is_none_or(|size| size >= 1.0 && is_figure(size))
        };
        let totals = self.after_update_bytes.into_iter().chain([self.tensor_peak_bytes]);
        self.groups.len() <= 2 * MOST_GROUPS && self.groups.iter().all(is_sound) && totals.into_iter().all(is_figure)
    }
}

/// Far more sizes than one step of a run has.
const MOST_KINDS: usize = 100_000;

/// The events of each part of the timeline.
fn spans(events: usize, updates: &[Update], pass: Option<Pass>) -> Vec<Range<usize>> {
    match pass {
        Some(pass) => vec![pass.start..pass.turn, pass.turn..pass.end + 1, updates[pass.update].events.clone()],
        None => {
            let edge = |parts: usize| events * POINTS[..parts].iter().sum::<usize>() / POINTS.iter().sum::<usize>();
            (0..POINTS.len()).map(|part| edge(part)..edge(part + 1)).collect()
        }
    }
}

/// So many equal parts, each with at least one event.
fn slices(span: &Range<usize>, count: usize) -> impl Iterator<Item = Range<usize>> {
    let edge = move |index: usize| span.start + span.len() * index / count;
    (0..count).map(move |index| edge(index)..edge(index + 1).max(edge(index) + 1))
}

fn lifetime(block: &Block, events: usize, updates: &[Update], pass: Option<Pass>) -> Lifetime {
    let Some(pass) = pass else {
        let length = block.death.unwrap_or(events) - block.birth.unwrap_or(0);
        return if block.death.is_none() || 2 * length > events { Lifetime::Standing } else { Lifetime::Brief };
    };
    let update = &updates[pass.update].events;
    let made_by = block.birth.and_then(|birth| {
        updates.get(updates.partition_point(|update| update.events.end < birth)).filter(|own| birth > own.events.start)
    });
    // A recording that ends with the update does not show what outlives the gradients.
    let outlives_gradients = block.death.is_none() && events > update.end + 1;
    match block.is_alive_at(update.start) || block.birth > Some(pass.start) && block.is_alive_at(pass.end) {
        _ if made_by.is_some_and(|own| block.is_alive_at(own.events.end)) => Lifetime::Optimizer,
        true if block.birth >= Some(pass.step_start) && !outlives_gradients => Lifetime::PastPass,
        true if block.birth >= Some(pass.training_start) => Lifetime::LeftOver,
        true => Lifetime::Standing,
        false if block.is_alive_at(pass.turn) => Lifetime::Kept,
        false => Lifetime::Brief,
    }
}

/// When some blocks come and go.
struct Census {
    births: Vec<Option<usize>>,
    deaths: Vec<usize>,
}

impl Census {
    fn of(blocks: &[&Block]) -> Self {
        Self {
            births: blocks.iter().map(|block| block.birth).sorted().collect(),
            deaths: blocks.iter().filter_map(|block| block.death).sorted().collect(),
        }
    }

    fn at(&self, event: usize) -> f64 {
        let born = self.births.partition_point(|&birth| birth <= Some(event));
        (born - self.deaths.partition_point(|&death| death <= event)) as f64
    }

    fn most(&self, events: &Range<usize>) -> f64 {
        let births = self.births.iter().flatten().filter(|birth| events.contains(birth));
        births.chain([&events.start]).map(|&event| self.at(event)).fold(0.0, f64::max)
    }
}

/// The blocks of one size and lifetime.
struct Tally<'a> {
    lifetime: Lifetime,
    bytes: u64,
    /// Counts.
    at_peak: f64,
    most: f64,
    /// Bytes.
    at_points: Vec<f64>,
    event: Option<&'a super::history::Event<'a>>,
}

fn in_mib(bytes: f64) -> u32 {
    (bytes / SMALL as f64).round() as u32
}

impl Tally<'_> {
    fn weight(&self) -> f64 {
        self.at_points.iter().copied().fold(self.at_peak.max(self.most) * self.bytes as f64, f64::max)
    }

    fn group(&self) -> BlockGroup {
        let size = self.bytes as f64;
        BlockGroup {
            lifetime: self.lifetime,
            size: Some(size),
            at_peak_bytes: self.at_peak * size,
            most_bytes: self.most * size,
            live_mib: self.at_points.iter().copied().map(in_mib).collect(),
            origin: self.event.and_then(|event| event.origin()).map(|origin| shortened(&origin, 80)),
        }
    }

    fn added_up(lifetime: Lifetime, all: &[Self]) -> BlockGroup {
        let sum = |bytes: &dyn Fn(&Self) -> f64| all.iter().map(bytes).sum::<f64>();
        BlockGroup {
            lifetime,
            size: None,
            at_peak_bytes: sum(&|one| one.at_peak * one.bytes as f64),
            most_bytes: sum(&|one| one.most * one.bytes as f64),
            live_mib: (0..POINTS.iter().sum()).map(|point| in_mib(sum(&|one| one.at_points[point]))).collect(),
            origin: None,
        }
    }
}
