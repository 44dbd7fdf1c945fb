//! A recording's blocks in our terms. A block's lifetime tells its part, and its size tells which tensor it may be.

use std::collections::HashMap;

use itertools::Itertools;

use super::snapshot::{BlockGroup, Lifetime, Recording};
use crate::estimator::cost::{self, Entry, Estimate, Inventory, MemoryPart};
use crate::estimator::scenario::Scenario;

/// Our size of a quantised weight or of 8-bit state includes its scales, which are blocks of their own.
const SCALES_SHARE: f64 = 0.13;

#[derive(Debug, Clone)]
pub struct NamedGroup<'a> {
    pub group: &'a BlockGroup,
    pub part: MemoryPart,
    /// A tensor of the run that has this size.
    pub tensor: Option<String>,
    /// Of its bytes at the peak, those that the run is not expected to have.
    pub unexpected_bytes: f64,
    /// Of a group that was there before the recording, the share that is taken to be optimizer state.
    pub optimizer_share: f64,
}

/// What the run is expected to have.
struct Known<'a> {
    scenario: &'a Scenario,
    recording: &'a Recording,
    at_peak: Inventory,
    /// One of each kind of tensor.
    made: Vec<Entry>,
    most_by_size: HashMap<u64, f64>,
}

/// The largest at the peak first. `estimate` is the scenario's.
pub fn named_groups<'a>(recording: &'a Recording, scenario: &'a Scenario, estimate: &Estimate) -> Vec<NamedGroup<'a>> {
    let known = Known {
        scenario,
        recording,
        at_peak: cost::inventory(scenario, estimate),
        made: cost::allocations(scenario).into_iter().map(|made| made.tensor).collect(),
        most_by_size: cost::footprint(scenario, estimate).most_by_size,
    };
    let named = recording.groups.iter().map(|group| known.name(group));
    named.sorted_by(|one, other| other.group.at_peak_bytes.total_cmp(&one.group.at_peak_bytes)).collect()
}

impl<'a> Known<'a> {
    fn name(&self, group: &'a BlockGroup) -> NamedGroup<'a> {
        let part = self.part_of(group);
        let unnamed = NamedGroup { group, part, tensor: None, unexpected_bytes: 0.0, optimizer_share: 0.0 };
        let Some(size) = group.size else { return unnamed };
        let alike = self.at_peak.of_part(part).chain(&self.made).filter(|entry| has_size(entry, size));
        let tensor = alike.min_by_key(|entry| {
            (entry.part != part, entry.bytes != size, entry.shape.is_empty(), !entry.name.contains("logits"))
        });
        match self.weight_with_scales(size).filter(|_| part == MemoryPart::Weights && tensor.is_none()) {
            Some(weight) => NamedGroup { tensor: Some(format!("{} (scales)", weight.name)), ..unnamed },
            None => NamedGroup {
                tensor: tensor.map(|entry| entry.name.clone()).or((part == MemoryPart::Loss).then(|| "logits".into())),
                unexpected_bytes: self.excess_bytes(group, size).clamp(0.0, group.at_peak_bytes),
                optimizer_share: if part == MemoryPart::Weights { self.unseen_optimizer_share(size) } else { 0.0 },
                ..unnamed
            },
        }
    }

    fn part_of(&self, group: &BlockGroup) -> MemoryPart {
        match group.lifetime {
            Lifetime::Standing => MemoryPart::Weights,
            Lifetime::Optimizer => MemoryPart::Optimizer,
            Lifetime::PastPass | Lifetime::Kept if group.size.is_some_and(|size| self.is_of_output(size)) => {
                MemoryPart::Loss
            }
            Lifetime::PastPass => MemoryPart::Gradients,
            Lifetime::Kept => MemoryPart::Activations,
            Lifetime::Brief | Lifetime::LeftOver if group.size.is_some_and(|size| self.is_of_loss(size)) => {
                MemoryPart::Loss
            }
            Lifetime::Brief | Lifetime::LeftOver => MemoryPart::Working,
        }
    }

    /// Whether it may be logits, or has a size that only the loss's tensors have.
    fn is_of_loss(&self, size: f64) -> bool {
        let alike = self.made.iter().filter(|entry| entry.bytes.round() == size);
        has_logits_size(self.scenario, size) || alike.map(|entry| entry.part).all_equal_value() == Ok(MemoryPart::Loss)
    }

    /// The head's gradient has the size of some logits too.
    fn is_of_output(&self, size: f64) -> bool {
        let is_others = |entry: &Entry| entry.part != MemoryPart::Loss && entry.bytes.round() == size;
        has_logits_size(self.scenario, size) && !self.made.iter().any(is_others)
    }

    /// The quantised weight whose scales would take this much.
    fn weight_with_scales(&self, size: f64) -> Option<&Entry> {
        let standing = self.recording.groups.iter().filter(|group| group.lifetime == Lifetime::Standing);
        let has_them = |weight: &Entry, values: f64| {
            is_stored_as(weight.bytes, values) && is_stored_as(weight.bytes - values, size)
        };
        let mut weights = self.at_peak.of_part(MemoryPart::Weights);
        weights.find(|weight| standing.clone().filter_map(|group| group.size).any(|values| has_them(weight, values)))
    }

    fn bytes_at_peak(&self, part: MemoryPart, size: f64) -> f64 {
        self.at_peak.of_part(part).filter(|entry| has_size(entry, size)).map(Entry::total_bytes).sum()
    }

    /// The recording's peak may fall at another moment than ours, so a temporary of any moment is expected.
    fn excess_bytes(&self, group: &BlockGroup, size: f64) -> f64 {
        let measured =
            self.recording.groups.iter().filter(|other| other.size == group.size).map(|other| other.at_peak_bytes);
        let expected = MemoryPart::ALL.iter().map(|&part| self.bytes_at_peak(part, size));
        let elsewhere = self
            .most_by_size
            .get(&(size as u64))
            .filter(|_| matches!(group.lifetime, Lifetime::Brief | Lifetime::Kept));
        measured.sum::<f64>() - expected.sum::<f64>() - elsewhere.unwrap_or(&0.0)
    }

    /// State from before the recording has the lifetime of weights, and often their sizes.
    fn unseen_optimizer_share(&self, size: f64) -> f64 {
        let [weights, state] = [MemoryPart::Weights, MemoryPart::Optimizer].map(|part| self.bytes_at_peak(part, size));
        let is_seen = self.recording.groups.iter().any(|group| group.lifetime == Lifetime::Optimizer);
        if is_seen || state == 0.0 { 0.0 } else { state / (weights + state) }
    }
}

/// Whether it has a row of the vocabulary for some number of tokens.
pub fn has_logits_size(scenario: &Scenario, size: f64) -> bool {
    size % (2.0 * (scenario.model.architecture.vocabulary / scenario.tensor_parallel).ceil()) == 0.0
}

/// Whether a block of this size may be a weight, or its state, for which we count these bytes.
pub fn is_stored_as(bytes: f64, size: f64) -> bool {
    (size..=size * (1.0 + SCALES_SHARE)).contains(&bytes.round())
}

fn has_size(entry: &Entry, size: f64) -> bool {
    match entry.part {
        MemoryPart::Weights | MemoryPart::Optimizer => is_stored_as(entry.bytes, size),
        _ => entry.bytes.round() == size,
    }
}
