//! The time for each later token, with every sequence at its full length.

use super::caches::Caches;
use super::pass::Pass;
use super::work::{operators, touched_share};
use crate::common::quantity::GB;
use crate::estimator::cost::time::{Rates, Work};
use crate::estimator::scenario::Stack;
use crate::estimator::trainers;

/// What a layer's small kernels take beyond their traffic, even in a CUDA graph. It is calibrated on the Qwen2.5 runs in
/// fixtures/reference/published-decoding.jsonl.
const LAYER_SECONDS: f64 = 1e-4;

/// The weights that one step uses, stage after stage.
fn weight_bytes(pass: &Pass) -> f64 {
    let scenario = pass.scenario;
    let read = |layer: usize| {
        let (weights, kind) = (&pass.layer(layer).graph.weights, scenario.layers().kind_of(layer));
        weights.stored_bytes - weights.expert_bytes * (1.0 - touched_share(pass, kind, scenario.micro_batch))
    };
    (0..scenario.layers().len()).map(read).sum::<f64>() + pass.head.graph.weights.stored_bytes
}

fn cache_bytes(pass: &Pass, caches: &Caches) -> f64 {
    let layers: Vec<usize> = (0..pass.scenario.layers().len()).collect();
    caches.needed_bytes(&layers, pass.scenario.sequence_length)
}

/// A lower bound: a step reads the weights and the cache once.
pub fn least_seconds(pass: &Pass, caches: &Caches) -> Option<f64> {
    Some((weight_bytes(pass) + cache_bytes(pass, caches)) / (pass.scenario.gpu.bandwidth_gb_per_s? * GB))
}

/// With the rates that kernels reach, the products of many users, the collectives, and the host's time where it launches
/// each kernel.
pub fn likely_seconds(pass: &Pass, caches: &Caches) -> Option<f64> {
    let (scenario, layers) = (pass.scenario, pass.scenario.layers().len());
    let rates = Rates::of(scenario, &trainers::kernels(scenario))?;
    // The pass is of a chunk, and a step has one token of each sequence.
    let tokens = scenario.micro_batch / (pass.span.sequences * pass.span.queries);
    let works: Vec<Work> =
        (0..layers).flat_map(|layer| operators(&pass.layer(layer).graph)).map(|(_, work)| work).collect();
    let products = works.iter().filter(|work| work.weight_bytes > 0.0);
    let products: f64 = products.map(|work| work.repeats * rates.computing(work.arithmetic, tokens * work.flops)).sum();
    let exchanges = works.iter().flat_map(|work| work.exchanges);
    let exchanging: f64 = exchanges.map(|one| rates.exchanging(one.group, one.collective, tokens * one.bytes)).sum();
    let on_gpu = rates.moving(weight_bytes(pass)).max(products)
        + rates.moving(cache_bytes(pass, caches))
        + exchanging
        + LAYER_SECONDS * layers as f64;
    let launches = works.iter().filter(|_| scenario.stack != Stack::Vllm).map(|work| work.repeats * work.launches);
    Some(on_gpu.max(rates.launching(launches.sum())))
}
