//! A recording's blocks in our terms. A block's lifetime tells its part, and its size tells which tensor it may be.

use itertools::Itertools;

use super::snapshot::{BlockGroup, Lifetime, Recording};
use crate::estimator::cost::{self, Entry, Estimate, Inventory, MemoryPart};
use crate::estimator::scenario::{Mode, Scenario};

/// Our size of a quantised weight or of 8-bit state includes its scales, which are blocks of their own.
const SCALES_SHARE: f64 = 0.13;

#[derive(Debug, Clone)]
pub struct NamedGroup<'a> {
    pub group: &'a BlockGroup,
    pub part: MemoryPart,
    /// A tensor of the run that has this size.
    pub tensor: Option<Entry>,
    /// Of its bytes at the peak, those that the run is not expected to have.
    pub unexpected_bytes: f64,
    /// Of a group that was there before the recording, the share that is taken to be optimizer state.
    pub optimizer_share: f64,
}

/// The largest at the peak first. `estimate` is the scenario's.
pub fn named_groups<'a>(recording: &'a Recording, scenario: &Scenario, estimate: &Estimate) -> Vec<NamedGroup<'a>> {
    let made = cost::allocations(scenario).into_iter().map(|made| made.tensor).collect_vec();
    let (at_peak, temporaries) =
        (cost::inventory(scenario, estimate), cost::footprint(scenario, estimate).most_by_size);
    let sees_optimizer = recording.groups.iter().any(|group| group.lifetime == Lifetime::Optimizer);
    let name = |group: &'a BlockGroup| {
        let part = part_of(group, scenario);
        let Some(size) = group.size else {
            return NamedGroup { group, part, tensor: None, unexpected_bytes: 0.0, optimizer_share: 0.0 };
        };
        let alike = MemoryPart::ALL.iter().map(|&part| bytes_of_size(&at_peak, part, size)).sum::<f64>();
        let expected = alike + temporaries.get(&(size as u64)).copied().unwrap_or(0.0);
        let of_all_lifetimes = recording.groups.iter().filter(|other| other.size == group.size);
        let excess = of_all_lifetimes.map(|other| other.at_peak_bytes).sum::<f64>() - expected;
        let [weights, state] =
            [MemoryPart::Weights, MemoryPart::Optimizer].map(|part| bytes_of_size(&at_peak, part, size));
        let hides_state = part == MemoryPart::Weights && !sees_optimizer && state > 0.0;
        let known = at_peak.of_part(part).chain(&made).filter(|entry| has_size(entry, size));
        NamedGroup {
            group,
            part,
            tensor: known
                .min_by_key(|entry| (entry.part != part, entry.bytes != size, entry.shape.is_empty()))
                .cloned(),
            unexpected_bytes: excess.clamp(0.0, group.at_peak_bytes),
            optimizer_share: if hides_state { state / (weights + state) } else { 0.0 },
        }
    };
    let named = recording.groups.iter().map(name);
    named.sorted_by(|one, other| other.group.at_peak_bytes.total_cmp(&one.group.at_peak_bytes)).collect()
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

fn bytes_of_size(inventory: &Inventory, part: MemoryPart, size: f64) -> f64 {
    inventory.of_part(part).filter(|entry| has_size(entry, size)).map(Entry::total_bytes).sum()
}

fn part_of(group: &BlockGroup, scenario: &Scenario) -> MemoryPart {
    let architecture = &scenario.model.architecture;
    // In 16-bit values.
    let rows = group.size.map(|size| size / (2.0 * (architecture.vocabulary / scenario.tensor_parallel).ceil()));
    let has_logits_size = rows.is_some_and(|rows| rows.fract() == 0.0);
    match group.lifetime {
        Lifetime::Kept | Lifetime::Brief | Lifetime::LeftOver if has_logits_size => MemoryPart::Loss,
        Lifetime::Standing => MemoryPart::Weights,
        Lifetime::Optimizer => MemoryPart::Optimizer,
        Lifetime::UntilUpdate => MemoryPart::Gradients,
        Lifetime::Kept if scenario.mode == Mode::Training => MemoryPart::Activations,
        Lifetime::Kept | Lifetime::Brief | Lifetime::LeftOver => MemoryPart::Working,
    }
}
