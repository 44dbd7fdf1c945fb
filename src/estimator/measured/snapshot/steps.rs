//! The shape of training in a history: its updates, its fullest micro-batch, and what each step leaves behind.

use std::collections::HashSet;
use std::ops::Range;

use itertools::Itertools;

use super::blocks::{Block, Blocks, SMALL};
use super::history::History;
use crate::estimator::measured::measurement::median;

/// A forward pass has more events than this. DeepSpeed steps each group of weights apart, with fewer between them.
const LEAST_PASS_EVENTS: usize = 200;

const MOST_OUTPUTS: usize = 4;

/// The events of one optimizer step, and when it ended.
pub struct Update {
    pub events: Range<usize>,
    microseconds: i64,
}

/// One micro-batch's forward and backward passes, as numbers of events.
#[derive(Clone, Copy)]
pub struct Pass {
    pub start: usize,
    /// Where the layers' forward pass ends.
    pub turn: usize,
    pub end: usize,
    /// Where its step's first micro-batch starts.
    pub step_start: usize,
    /// Where the recording's first one does.
    pub training_start: usize,
    /// The index of the update that follows it.
    pub update: usize,
    /// How deeply its blocks' lives nest at the turn.
    nesting: i64,
}

/// A large block that is made and freed within the recording.
#[derive(Clone, Copy)]
struct Life {
    birth: usize,
    death: usize,
    bytes: u64,
}

pub fn updates(history: &History) -> Vec<Update> {
    let event_at = |time: i64| history.events.partition_point(|event| event.microseconds <= time).saturating_sub(1);
    let mut all: Vec<Update> = Vec::new();
    let marks = history.optimizer_marks.iter().sorted_by_key(|(time, _)| *time).tuple_windows();
    for ((start, _), (end, _)) in marks.filter(|((_, first), (_, second))| *first && !second) {
        let events = event_at(*start)..event_at(*end).max(event_at(*start));
        match all.last_mut() {
            Some(last) if events.start < last.events.end + LEAST_PASS_EVENTS => {
                (last.events.end, last.microseconds) = (events.end.max(last.events.end), *end)
            }
            _ => all.push(Update { events, microseconds: *end }),
        }
    }
    all
}

pub fn step_seconds(updates: &[Update]) -> Option<f64> {
    let between = |(one, next): (&Update, &Update)| (next.microseconds as f64 - one.microseconds as f64) / 1e6;
    median(updates.iter().tuple_windows().map(between))
}

/// The events that lead up to each update.
fn steps(updates: &[Update]) -> Vec<Range<usize>> {
    let starts = [0].into_iter().chain(updates.iter().map(|update| update.events.end + 1));
    starts.zip(updates).map(|(start, update)| start..update.events.start + 1).collect()
}

/// The whole micro-batch with the highest peak, and the latest of those that are equal.
pub fn fullest_pass(blocks: &Blocks, updates: &[Update]) -> Option<Pass> {
    let life = |block: &Block| Some(Life { birth: block.birth?, death: block.death?, bytes: block.bytes });
    let lives = blocks.all.iter().filter(|block| block.bytes >= SMALL).filter_map(life).collect_vec();
    let of_step = |(update, step): (usize, Range<usize>)| {
        let born = &lives[lives.partition_point(|life| life.birth < step.start)..];
        let within = born.iter().take_while(|life| life.birth < step.end).filter(|life| life.death < step.end);
        passes(&without_outputs(within.copied().collect()), update)
    };
    let all = steps(updates).into_iter().enumerate().flat_map(of_step).collect_vec();
    // Loading and generation overlap their blocks too, but do not nest them as a backward pass does.
    let deepest = all.iter().map(|pass| pass.nesting).max()?;
    let trained = all.into_iter().filter(|pass| 2 * pass.nesting >= deepest).collect_vec();
    let high_mib = |pass: &&Pass| blocks.live_bytes[pass.start..=pass.end].iter().max().map(|bytes| bytes / SMALL);
    // The last batch's outputs may go during a pass. More than those are activations from before the recording.
    let earlier = blocks.all.iter().filter(|block| block.birth.is_none() && block.bytes >= SMALL);
    let earlier_deaths = earlier.filter_map(|block| block.death).sorted().collect_vec();
    let freed_before = |event: usize| earlier_deaths.partition_point(|&death| death < event);
    let is_whole = |pass: &&Pass| freed_before(pass.end) - freed_before(pass.start) <= MOST_OUTPUTS;
    let fullest = *trained.iter().filter(is_whole).max_by_key(high_mib)?;
    let step_start = trained.iter().find(|pass| pass.update == fullest.update)?.start;
    Some(Pass { step_start, training_start: trained[0].start, ..fullest })
}

/// A loop may keep a micro-batch's logits until the next one has its own, which would join the two.
fn without_outputs(mut lives: Vec<Life>) -> Vec<Life> {
    let usual = median(lives.iter().map(|life| life.bytes as f64)).unwrap_or(0.0);
    lives.retain(|life| life.bytes as f64 <= 4.0 * usual || life.death - life.birth < LEAST_PASS_EVENTS);
    lives
}

/// Within a micro-batch some large tensor is always alive, and between two of them none is.
fn passes(lives: &[Life], update: usize) -> Vec<Pass> {
    let (mut all, mut first, mut end) = (Vec::new(), 0, 0);
    for (index, life) in lives.iter().enumerate() {
        end = end.max(life.death);
        if lives.get(index + 1).is_none_or(|next| next.birth > end) {
            let (own, start) = (&lives[first..=index], lives[first].birth);
            let (deepest, nesting) = deepest_event(own, end);
            let turn = start_of_loss(own, deepest).unwrap_or(deepest);
            all.push(Pass { start, turn, end, step_start: start, training_start: start, update, nesting });
            first = index + 1;
        }
    }
    all
}

/// The layers repeat their sizes, so the loss makes the first new size after a long stretch with none. Experts' sizes
/// follow their routing, and then there is no such stretch.
fn start_of_loss(lives: &[Life], deepest: usize) -> Option<usize> {
    let least_stretch = (deepest - lives[0].birth) / 3;
    let firsts = lives.iter().unique_by(|life| life.bytes).map(|life| life.birth);
    let (_, birth) = firsts.tuple_windows().find(|(before, birth)| birth - before > least_stretch)?;
    Some(birth - 1).filter(|&turn| turn < deepest + least_stretch)
}

/// The backward pass frees tensors in the reverse of their order. So the turn is near the event that lies deepest
/// within the most lives, where an event's depth in a life is its distance to the nearer end. With that depth.
fn deepest_event(lives: &[Life], end: usize) -> (usize, i64) {
    let start = lives[0].birth;
    let mut bends = vec![0i64; end - start + 1];
    for &Life { birth, death, .. } in lives {
        let middle = birth + (death - birth) / 2;
        for (event, bend) in [(birth, 1), (middle, -2), (2 * middle - birth, 1)] {
            bends[event - start] += bend;
        }
    }
    let (mut slope, mut depth, mut deepest) = (0, 0, (start, 0));
    for (event, bend) in (start..).zip(bends) {
        deepest = if depth > deepest.1 { (event, depth) } else { deepest };
        slope += bend;
        depth += slope;
    }
    deepest
}

/// What each step after the first makes and no later step frees, if every one of them leaves something.
pub fn growth_bytes(blocks: &Blocks, updates: &[Update]) -> Option<f64> {
    let ends = updates.iter().map(|update| update.events.end).collect_vec();
    let [.., before_last, last] = ends[..] else { return None };
    let mut left = vec![0.0; ends.len()];
    let survivors = blocks.all.iter().filter(|block| block.birth.is_some() && block.is_alive_at(last));
    let (earlier, latest): (Vec<&Block>, Vec<&Block>) = survivors.partition(|block| block.birth <= Some(before_last));
    for block in &earlier {
        left[ends.partition_point(|&end| Some(end) < block.birth)] += block.bytes as f64;
    }
    // Nothing shows yet what the last step's tensors will outlive, so its rise stands for them.
    left[ends.len() - 1] = blocks.live_bytes[last] as f64 - blocks.live_bytes[before_last] as f64;
    // One rise alone could be a longer batch's output, so it counts only if the step before left a block like it.
    let sizes: HashSet<u64> = earlier.iter().map(|block| block.bytes).collect();
    let repeats =
        ends.len() > 2 || latest.iter().any(|block| block.bytes as f64 == left[1] && sizes.contains(&block.bytes));
    let later = &left[1..];
    median(later.iter().copied()).filter(|_| repeats && later.iter().all(|&bytes| bytes >= SMALL as f64))
}
