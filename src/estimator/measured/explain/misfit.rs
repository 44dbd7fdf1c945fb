//! How unlike a run's estimate is to a recording.

use super::difference::Difference;
use super::explanation::Explanation;
use std::collections::HashMap;

use itertools::Itertools;

use crate::estimator::cost::{self, Footprint, MemoryPart};
use crate::estimator::measured::naming::{has_logits_size, is_stored_as};
use crate::estimator::measured::snapshot::{BlockGroup, Lifetime, Recording};
use crate::estimator::scenario::{Scenario, Stack};

/// Sizes this close are nearly one, as where a trainer drops the prompt's logits. Their bytes count with this weight.
const NEAR: f64 = 1.06;
const NEAR_WEIGHT: f64 = 0.2;

/// The bytes that are amiss in each respect, as shares of the measured peak.
#[derive(Debug, Clone, Copy)]
pub struct Misfit {
    peak: f64,
    /// These two are of the moment when an update ends.
    gradients: f64,
    weights_and_state: f64,
    /// Of activations and temporaries, size by size.
    temporaries: f64,
    /// The recording's standing blocks that have the size of none of the run's weights.
    strange_weights: f64,
    /// Whether most of the run's weights have no block of their size.
    pub lacks_weights: bool,
}

impl Misfit {
    pub fn of(run: &Explanation, recording: &Recording) -> Self {
        let ours = cost::footprint(&run.scenario, &run.estimate);
        let share = |bytes: f64| bytes.abs() / recording.tensor_peak_bytes.max(1.0);
        let [gradients, weights_and_state] = surplus_at_update(run, &ours, recording).map(share);
        let is_weight = |size: f64| ours.weights_by_size.keys().any(|&bytes| is_stored_as(bytes as f64, size));
        let standing = recording.groups.iter().filter(|group| group.lifetime == Lifetime::Standing);
        let strange = standing.filter(|group| !group.size.is_some_and(is_weight)).map(|group| group.at_peak_bytes);
        Self {
            peak: share(run.peak_bytes() - recording.tensor_peak_bytes),
            gradients,
            weights_and_state,
            temporaries: share(amiss_in_sizes(&ours, recording)),
            strange_weights: share(strange.sum()),
            lacks_weights: lacks_weights(&run.scenario, &ours, recording),
        }
    }

    /// Flat buffers and unseen optimizer state are strange under any settings, so strange weights are left out.
    pub fn total(&self) -> f64 {
        self.peak + self.gradients + self.weights_and_state + self.temporaries
    }

    /// By how much it is worse than the other, in the respect where it is worst.
    pub fn worsening(&self, other: &Self) -> f64 {
        let parts = |of: &Self| [of.gradients, of.weights_and_state, of.temporaries, of.strange_weights];
        parts(self).into_iter().zip(parts(other)).map(|(own, others)| own - others).fold(0.0, f64::max)
    }
}

/// The sizes of the recording's activations and temporaries, each with the most bytes that are alive at once.
pub fn most_by_size(recording: &Recording) -> HashMap<u64, f64> {
    let temporaries =
        recording.groups.iter().filter(|group| matches!(group.lifetime, Lifetime::Kept | Lifetime::Brief));
    temporaries.filter_map(|group| Some((group.size? as u64, group.most_bytes))).into_grouping_map().sum()
}

/// Whether the recording lacks the model's weights in every type that they may have.
pub fn is_of_another_model(scenario: &Scenario, recording: &Recording) -> bool {
    let stated = Explanation::of(scenario);
    let changes_weights = |one: &Difference| matches!(one, Difference::Precision(_) | Difference::Weights(_));
    let others = Difference::common(scenario).into_iter().filter(changes_weights).filter_map(|one| stated.and(one));
    others.chain([stated.clone()]).all(|run| Misfit::of(&run, recording).lacks_weights)
}

/// Sharding flattens or pads weights, and other quantisers than bitsandbytes pack them in their own ways.
fn lacks_weights(scenario: &Scenario, ours: &Footprint, recording: &Recording) -> bool {
    let is_whole = scenario.stack == Stack::Transformers && scenario.world_size() == 1.0 && !scenario.uses_deepspeed();
    let is_seen = |bytes: u64| {
        recording.groups.iter().filter_map(|group| group.size).any(|size| is_stored_as(bytes as f64, size))
    };
    let (seen, lacking): (Vec<_>, Vec<_>) = ours.weights_by_size.iter().partition(|(bytes, _)| is_seen(**bytes));
    let sum = |sizes: Vec<(&u64, &f64)>| sizes.into_iter().map(|(_, bytes)| *bytes as u64).sum::<u64>();
    is_whole && (scenario.weight_dtype.is_none() || scenario.uses_bitsandbytes()) && sum(lacking) > sum(seen)
}

/// Ours less the recording's: in gradients and kept logits, and in all else.
fn surplus_at_update(run: &Explanation, ours: &Footprint, recording: &Recording) -> [f64; 2] {
    let Some((ours, theirs)) = ours.at_update.zip(recording.after_update_bytes) else { return [0.0; 2] };
    let (scenario, surplus) = (&run.scenario, ours.total() + run.kept_bytes() - ours[MemoryPart::Working] - theirs);
    // These two keep their gradients in buffers that stand for good, which a lifetime does not tell from weights. They
    // also go on copying and freeing gradients around the step that a snapshot marks, so any part of ours may be gone.
    if scenario.uses_deepspeed() || scenario.stack == Stack::Megatron || !recording.shows_pass {
        let may_be_gone = ours[MemoryPart::Gradients] + ours[MemoryPart::Buffers];
        return [0.0, surplus - surplus.clamp(0.0, may_be_gone.max(0.0))];
    }
    let is_output = |group: &BlockGroup| group.size.is_some_and(|size| has_logits_size(scenario, size));
    let lasts = |group: &&BlockGroup| {
        group.lifetime == Lifetime::PastPass || group.lifetime == Lifetime::LeftOver && is_output(group)
    };
    let gradients = recording.groups.iter().filter(lasts);
    let in_gradients =
        ours[MemoryPart::Gradients] + run.kept_bytes() - gradients.map(|group| group.most_bytes).sum::<f64>();
    [in_gradients, surplus - in_gradients]
}

fn amiss_in_sizes(ours: &Footprint, recording: &Recording) -> f64 {
    let theirs = most_by_size(recording).into_iter().map(|(size, bytes)| (size, -bytes));
    let surplus = ours.most_by_size.clone().into_iter().chain(theirs).into_grouping_map().sum();
    let mut surplus =
        surplus.into_iter().filter(|(_, bytes)| *bytes != 0.0).sorted_by_key(|(size, _)| *size).collect_vec();
    let mut near = 0.0;
    for index in 1..surplus.len() {
        let [(small, before), (large, own)] = [surplus[index - 1], surplus[index]];
        if before * own < 0.0 && large as f64 <= NEAR * small as f64 {
            let shared = before.abs().min(own.abs());
            surplus[index - 1].1 -= shared.copysign(before);
            surplus[index].1 -= shared.copysign(own);
            near += shared;
        }
    }
    // Bytes of a wrong size stand twice in the list: where they are, and where they are missing.
    NEAR_WEIGHT * near + surplus.iter().map(|(_, bytes)| bytes.abs()).sum::<f64>() / 2.0
}
