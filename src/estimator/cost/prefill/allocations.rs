//! Every tensor that the last whole chunk makes, whether or not it is alive at the peak.

use super::pass::{Chunks, Pass};
use crate::estimator::cost::breakdown::{MemoryPart, Moment};
use crate::estimator::cost::graph::Graph;
use crate::estimator::cost::inventory::{Allocated, Entry};
use crate::estimator::cost::walk::{self, Region};
use crate::estimator::scenario::Scenario;

pub fn allocations(scenario: &Scenario) -> Vec<Allocated> {
    let chunks = Chunks::of(scenario);
    let pass = Pass::new(scenario, chunks, (scenario.sequence_length / chunks.tokens).floor() - 1.0);
    let layers = pass.kinds.iter().map(|kind| (&kind.graph, Moment::Forward(0)));
    let blocks =
        [(&pass.embedding.graph, Moment::Start)].into_iter().chain(layers).chain([(&pass.head.graph, Moment::Head)]);
    blocks.flat_map(|(graph, moment)| of_block(graph, moment)).collect()
}

fn of_block(graph: &Graph, moment: Moment) -> impl Iterator<Item = Allocated> {
    let weights = graph.parameters.iter().map(|weight| Allocated {
        tensor: Entry::of_weight(MemoryPart::Weights, graph, weight.tensor, weight.stored_bytes),
        moment: Moment::Loading,
    });
    let made = walk::trace(graph, &Region::default(), false).allocations.into_iter();
    weights.chain(
        made.map(move |one| Allocated { tensor: Entry::of_allocation(MemoryPart::Working, graph, &one), moment }),
    )
}
