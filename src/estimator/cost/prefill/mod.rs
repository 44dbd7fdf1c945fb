//! Reading a prompt, all at once or in chunks. Sums over chunks are in closed form, so their number costs nothing.

mod allocations;
mod caches;
mod decoding;
mod inventory;
mod memory;
mod pages;
mod pass;
mod work;

pub use self::allocations::allocations;
use self::caches::Caches;
pub use self::inventory::inventory;
use self::pass::{Chunks, Pass};
use super::blocks;
use super::estimate::{Estimate, Serving, StageMemory};
use crate::estimator::scenario::Scenario;

pub fn estimate(scenario: &Scenario) -> Estimate {
    let (chunks, caches, length) = (Chunks::of(scenario), Caches::of(scenario), scenario.sequence_length);
    let pass = |index: f64| Pass::new(scenario, chunks, index);
    // The cache only grows, so the peak is in the last chunk or, if that is short, the one before.
    let last = pass(chunks.count - 1.0);
    let before_last = (length % chunks.tokens != 0.0).then(|| pass(chunks.count - 2.0));
    let stage = |rank: usize| {
        let memory = memory::on_stage(rank, &last, &caches);
        let earlier = before_last.as_ref().map(|pass| memory::on_stage(rank, pass, &caches));
        let higher = earlier.filter(|earlier| earlier.peak.total() > memory.peak.total());
        higher.map_or(memory, |earlier| StageMemory { peak: earlier.peak, moment: earlier.moment, ..memory })
    };
    let mut weights = blocks::end_weights(scenario, Some(&last.embedding.graph), Some(&last.head.graph));
    for layer in 0..scenario.layers().len() {
        weights += last.layer(layer).graph.weights;
    }
    let mut estimate = Estimate::new(scenario, weights, (0..scenario.stages()).map(stage).collect());

    let middle = (chunks.count > 1.0).then(|| pass(((chunks.count - 1.0) / 2.0).floor()));
    let typical = middle.as_ref().unwrap_or(&last);
    let kept = length - (length * scenario.evicted_fraction).round();
    let (first_token, resuming) = (work::of_prompt(typical, &caches), work::of_layers(typical, &caches, kept));
    (estimate.forward, estimate.time) = (first_token.flops, first_token.time());
    estimate.recompute = resuming.flops;
    let fullest = scenario.layers_on_stage(estimate.fullest);
    estimate.serving = Serving {
        chunks: chunks.count * scenario.micro_batch / chunks.sequences,
        freed_bytes: caches.needed_bytes(&fullest, length) - caches.needed_bytes(&fullest, kept),
        resume_seconds: resuming.time().map(|time| time.seconds()),
        seconds_per_token: decoding::least_seconds(&last, &caches),
        decoding_seconds: decoding::likely_seconds(&last, &caches),
    };
    estimate
}
