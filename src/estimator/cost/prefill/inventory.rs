//! Lists the tensors of a stage at its peak. `memory` adds the same ones up.

use super::caches::Caches;
use super::memory;
use super::pass::{Chunks, Pass};
use crate::estimator::cost::breakdown::{MemoryPart, Moment};
use crate::estimator::cost::estimate::Estimate;
use crate::estimator::cost::inventory::{Inventory, RepeatedBlock};
use crate::estimator::cost::walk::{self, Region};
use crate::estimator::kernels::CacheLayout;
use crate::estimator::scenario::Scenario;
use crate::estimator::trainers;

pub fn inventory(scenario: &Scenario, estimate: &Estimate) -> Inventory {
    let (chunks, caches, rank) = (Chunks::of(scenario), Caches::of(scenario), estimate.fullest);
    let last = Pass::new(scenario, chunks, chunks.count - 1.0);
    let peaks_in_last = memory::on_stage(rank, &last, &caches).peak.total() >= estimate.peak_bytes();
    let pass = if peaks_in_last { last } else { Pass::new(scenario, chunks, chunks.count - 2.0) };

    let (layers, mut inventory) = (scenario.layers_on_stage(rank), Inventory::default());
    let head = (rank + 1 == scenario.stages()).then_some(&pass.head.graph);
    let ends =
        RepeatedBlock::ends((rank == 0).then_some(&pass.embedding.graph), head, scenario.model.architecture.head.tied);
    for block in layers.iter().map(|&layer| RepeatedBlock::of(&pass.layer(layer).graph, 1.0)).chain(ends) {
        inventory.add_parameters(MemoryPart::Weights, &block, |weight| weight.stored_bytes);
    }

    let is_paged = trainers::kernels(scenario).cache == CacheLayout::Paged;
    let mut unpadded = 0.0;
    let (moment, whole) = (estimate.memory().moment, Region::default());
    for &layer in &layers {
        let graph = &pass.layer(layer).graph;
        let has_run = moment != Moment::Start && !matches!(moment, Moment::Forward(now) if layer > now);
        let tensors = if has_run { walk::kept_tensors(graph, &whole) } else { memory::earlier_cache(graph).collect() };
        tensors.into_iter().for_each(|id| inventory.add_tensor(MemoryPart::Cache, graph, id, 1.0));
        if is_paged {
            let bytes = caches.unpadded_page_bytes(layer, chunks.tokens);
            let is_state = scenario.layers()[layer].is_recurrent();
            let name = if is_state { "one layer's recurrent state" } else { "one layer's pages of keys and values" };
            inventory.add_bytes(MemoryPart::Cache, name, bytes, 1.0);
            unpadded += bytes;
        }
    }

    if is_paged {
        inventory.add_bytes(
            MemoryPart::Cache,
            "padding to equal pages and groups",
            caches.paged_bytes(&layers, chunks.tokens) - unpadded,
            1.0,
        );
    }

    let (part, graph) = match moment {
        Moment::Forward(layer) => (MemoryPart::Working, &pass.layer(layer).graph),
        Moment::Start => (MemoryPart::Working, &pass.embedding.graph),
        _ => (MemoryPart::Loss, &pass.head.graph),
    };
    let cache = if moment == Moment::Start { Vec::new() } else { walk::kept_tensors(graph, &whole) };
    let alive = walk::peaks(graph, &whole, false).forward;
    for allocation in alive.iter().filter(|allocation| !cache.contains(&allocation.tensor)) {
        inventory.add_allocation(part, graph, allocation);
    }
    inventory.completed(&estimate.memory().peak)
}
