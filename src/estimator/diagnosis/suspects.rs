//! The tensors whose size is the one that failed.

use crate::estimator::scenario::Trainer;
use std::collections::HashMap;

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::log::PrintedSize;
use crate::common::quantity::MAX_TOKENS;
use crate::estimator::cost::{Allocated, Entry, MemoryPart, Moment, allocations};
use crate::estimator::scenario::{Attention, Given, Loss, Mode, Scenario};

const MIB: f64 = 1024.0 * 1024.0;
/// The allocator asks for a block of this size for any tensor under 10 MiB, and rounds larger ones up to 2 MiB.
pub const SMALL_BLOCK: f64 = 20.0 * MIB;
const ROUNDING: f64 = 2.0 * MIB;
const SHOWN: usize = 8;
/// Some length gives a tensor almost any size. A round one is a sign only if the lengths that would do are so few.
const MOST_LENGTHS: f64 = 128.0;

/// What `roundup_power2_divisions` is for large tensors: older releases of Unsloth set 32, and Axolotl 16.
pub fn usual_divisions(scenario: &Scenario) -> f64 {
    if scenario.trainer == Trainer::Unsloth { 32.0 } else { 16.0 }
}

/// How a run may differ from what its files say.
#[derive(Debug, Clone, Copy, PartialEq, derive_more::Display)]
pub enum Condition {
    #[display("attention was not fused")]
    EagerAttention,
    #[display("the loss built all its logits")]
    PlainLoss,
    #[display("the allocator rounded it up, as roundup_power2_divisions does")]
    RoundedUp,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Suspect {
    pub tensor: Entry,
    pub moment: Moment,
    /// The least and the most tokens at which it has that size, and the roundest between, where the length was solved for.
    pub lengths: Option<[f64; 3]>,
    /// How the run would have to differ from the one that was given.
    pub condition: Option<Condition>,
}

impl Suspect {
    /// Its length, if that is more than an accident: a round one, among few, within the model's limit.
    pub fn telling_length(&self, scenario: &Scenario) -> Option<f64> {
        let [least, most, roundest] = self.lengths?;
        let is_within_limit = scenario.model.architecture.max_length.is_none_or(|limit| roundest <= limit);
        (is_round(roundest) && most - least < MOST_LENGTHS && is_within_limit).then_some(roundest)
    }
}

fn is_round(length: f64) -> bool {
    length % 512.0 == 0.0 || length % 1000.0 == 0.0
}

/// To the next of so many steps between two powers of two.
fn rounded_up(tensor: &Entry, divisions: f64) -> Entry {
    let step = tensor.bytes.log2().floor().exp2() / divisions;
    Entry { bytes: (tensor.bytes / step).ceil() * step, ..tensor.clone() }
}

fn rounded(tensor: &Entry) -> f64 {
    (tensor.bytes / ROUNDING).ceil() * ROUNDING
}

pub fn matches(tensor: &Entry, failed: &PrintedSize) -> bool {
    (rounded(tensor) - failed.bytes).abs() <= failed.doubt
}

/// The loss's first, since memory is usually fullest there.
fn tensors_of(run: &Scenario) -> Vec<Allocated> {
    allocations(run).into_iter().sorted_by_key(|one| one.tensor.part != MemoryPart::Loss).collect()
}

/// A run, with how it differs from the one that was given.
pub type Variant = (Scenario, Option<Condition>);

/// The run as it was given, and then with the two kernels that a stack may fall back on where none was chosen. Their
/// tensors are huge, so a request that is not is no sign of them.
pub fn variants(given: &Given, scenario: &Scenario, failed: &PrintedSize) -> Vec<Variant> {
    let eager = given
        .attention
        .is_none_or(|own| own == Attention::Sdpa)
        .then(|| scenario.changed(|s| s.attention = Attention::Eager));
    let plain = (given.loss.is_none() && scenario.mode == Mode::Training).then(|| scenario.with_loss(Loss::Plain));
    let others = [(eager, Condition::EagerAttention), (plain, Condition::PlainLoss)].into_iter();
    let others =
        others.filter_map(|(other, condition)| Some((other.filter(|other| other != scenario)?, Some(condition))));
    let is_huge = failed.bytes >= 0.1 * scenario.gpu.capacity();
    [(scenario.clone(), None)].into_iter().chain(others.filter(|_| is_huge)).collect()
}

/// The likeliest first. With no match at a length that is known, it tries a rounding with so many `divisions`, and
/// then a batch that is at least half full.
pub fn suspects(variants: &[Variant], knows_length: bool, failed: &PrintedSize, divisions: f64) -> Vec<Suspect> {
    if failed.bytes <= SMALL_BLOCK {
        return Vec::new();
    }
    let at_length = |(run, condition): &Variant| -> Vec<Suspect> {
        let tensors = tensors_of(run).into_iter().filter(|one| matches(&one.tensor, failed));
        tensors
            .map(|Allocated { tensor, moment }| Suspect { tensor, moment, lengths: None, condition: *condition })
            .collect()
    };
    let scenario = &variants[0].0;
    let most = if knows_length { scenario.sequence_length } else { MAX_TOKENS.into() };
    let exact = variants.iter().filter(|_| knows_length).map(at_length).find(|found| !found.is_empty());
    let when_rounded_up = || {
        let tensors =
            tensors_of(scenario).into_iter().filter(|one| matches(&rounded_up(&one.tensor, divisions), failed));
        let suspect = |Allocated { tensor, moment }| Suspect {
            tensor,
            moment,
            lengths: None,
            condition: Some(Condition::RoundedUp),
        };
        Some(tensors.map(suspect).collect_vec()).filter(|found| knows_length && !found.is_empty())
    };
    let is_plausible = |suspect: &Suspect| match suspect.lengths {
        Some([_, longest, _]) if knows_length => 2.0 * longest >= most,
        Some(_) => suspect.telling_length(scenario).is_some(),
        None => true,
    };
    let found = exact.or_else(when_rounded_up).unwrap_or_else(|| {
        // Another length and another kernel together would explain any size.
        let tried = if knows_length { &variants[..1] } else { variants };
        let all = tried.iter().flat_map(|(run, condition)| {
            solved(run, most, failed).into_iter().map(|one| Suspect { condition: *condition, ..one })
        });
        all.filter(is_plausible).sorted_by_cached_key(|suspect| OrderedFloat(unlikeliness(suspect))).collect::<Vec<_>>()
    });
    let sorted = found.into_iter().sorted_by_key(|suspect| suspect.tensor.shape.is_empty());
    let key =
        |suspect: &Suspect| (suspect.tensor.name.clone(), suspect.lengths.map(|lengths| lengths.map(OrderedFloat)));
    sorted.unique_by(key).take(SHOWN).collect()
}

/// People choose round lengths, and of the tensors that could fail, the largest usually does.
fn unlikeliness(suspect: &Suspect) -> f64 {
    let Some([.., length]) = suspect.lengths else { return 0.0 };
    let rank = 2 * u32::from(!is_round(length)) + u32::from(suspect.condition.is_some());
    f64::from(rank) * f64::from(MAX_TOKENS) + length
}

/// Each tensor that has the failed size at some length up to `most`. No tensor shrinks as the length grows.
fn solved(scenario: &Scenario, most: f64, failed: &PrintedSize) -> Vec<Suspect> {
    let step = scenario.context_parallel * scenario.sequence_split();
    let at = |steps: f64| tensors_of(&scenario.changed(|s| s.sequence_length = steps * step));
    // The searches for different tensors try many of the same lengths.
    let mut tried = HashMap::new();
    let mut of = |wanted: &Allocated, steps: f64| {
        let all = tried.entry(steps as u64).or_insert_with(|| at(steps));
        all.iter().find(|other| identity(other) == identity(wanted)).map(|own| own.tensor.clone())
    };
    let last = (most / step).floor();
    let longest = at(last);
    let large_enough = longest.iter().filter(|one| rounded(&one.tensor) >= failed.bytes - failed.doubt);
    let solve = |one: &Allocated| {
        let mut size = |steps: f64| of(one, steps).map_or(0.0, |own| rounded(&own));
        let first = first_where(last, |steps| size(steps) >= failed.bytes - failed.doubt);
        if first > last || size(first) > failed.bytes + failed.doubt {
            return None;
        }
        let beyond = first_where(last, |steps| size(steps) > failed.bytes + failed.doubt);
        let [least, most] = [first, beyond - 1.0].map(|steps| steps * step);
        let roundest = roundest(least, most, step);
        // A weight has its size at any length.
        let lengths = (first > 1.0 || most < last * step).then_some([least, most, roundest]);
        Some(Suspect { tensor: of(one, roundest / step)?, moment: one.moment, lengths, condition: None })
    };
    large_enough.unique_by(|&one| identity(one)).filter_map(solve).collect()
}

/// What stays the same when the length changes.
fn identity(one: &Allocated) -> (&str, Option<&'static str>, &'static str) {
    (&one.tensor.name, one.tensor.dtype, one.moment.place())
}

/// The first whole number from 1 for which it holds, or `last + 1`.
fn first_where(last: f64, mut holds: impl FnMut(f64) -> bool) -> f64 {
    let (mut low, mut high) = (1.0, last + 1.0);
    while low < high {
        let middle = ((low + high) / 2.0).floor();
        if holds(middle) { high = middle } else { low = middle + 1.0 }
    }
    low
}

fn roundest(least: f64, most: f64, step: f64) -> f64 {
    let multiples = [1024.0, 1000.0, 512.0, 256.0, 128.0, 100.0, 64.0, 8.0].map(|unit| (least / unit).ceil() * unit);
    multiples.into_iter().find(|&length| length <= most && length % step == 0.0).unwrap_or(least)
}
