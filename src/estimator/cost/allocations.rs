//! Every tensor that a run makes on a GPU, whether or not it is alive at the peak.

use super::blocks;
use super::breakdown::MemoryPart;
use super::graph::{Graph, Role, TokenSpan};
use super::inventory::{Entry, entry};
use super::prefill::pass::{Chunks, Pass};
use super::training;
use crate::estimator::scenario::{Mode, Scenario};

#[derive(Debug, Clone, PartialEq)]
pub struct Allocated {
    pub name: String,
    /// Empty for an operator's temporaries.
    pub shape: Vec<f64>,
    pub dtype: Option<&'static str>,
    pub bytes: f64,
    /// When it is made, in words.
    pub moment: String,
}

/// In one order for every length. In prefill they are the last chunk's.
pub fn allocations(scenario: &Scenario) -> Vec<Allocated> {
    let (embedding, layers, head): (Graph, Vec<Graph>, Graph) = match scenario.mode {
        Mode::Training => {
            let span = TokenSpan::whole(scenario);
            let layers = scenario.layers().kinds().iter().map(|layer| blocks::layer(scenario, span, layer, true));
            (blocks::embedding(scenario, span, false), layers.collect(), blocks::head(scenario, span))
        }
        Mode::Prefill => {
            let chunks = Chunks::of(scenario);
            let last_whole = (scenario.sequence_length / chunks.tokens).floor() - 1.0;
            let Pass { embedding, kinds, head, .. } = Pass::new(scenario, chunks, last_whole);
            (embedding.graph, kinds.into_iter().map(|kind| kind.graph).collect(), head.graph)
        }
    };
    let of_head = if scenario.mode == Mode::Training { "the loss" } else { "the head" };
    let evaluation = training::Evaluation::of(scenario).filter(|_| scenario.mode == Mode::Training);
    let evaluated = evaluation.iter().flat_map(|evaluation| [&evaluation.head].into_iter().chain(&evaluation.kinds));
    let blocks = [(&head, of_head)]
        .into_iter()
        .chain(layers.iter().map(|layer| (layer, "a layer")))
        .chain([(&embedding, "the embedding")])
        .chain(evaluated.map(|block| (&block.graph, "evaluation")));
    blocks.flat_map(|(graph, place)| of_block(graph, place, scenario.mode)).collect()
}

fn of_block(graph: &Graph, place: &str, mode: Mode) -> Vec<Allocated> {
    let allocated = |Entry { name, shape, dtype, bytes, .. }: Entry, moment: String| Allocated {
        name,
        shape,
        dtype,
        bytes,
        moment,
    };
    let mut all = Vec::new();
    for (id, tensor) in graph.tensors.iter().enumerate() {
        let (entry, trains) = (entry(MemoryPart::Working, graph, id), tensor.needs_gradient && mode == Mode::Training);
        let moment = match tensor.role {
            Role::View | Role::Shared => continue,
            Role::Weight if trains => "on loading, or as its gradient or the optimizer's state".into(),
            Role::Weight => "on loading, or as it is unpacked".into(),
            _ if trains => format!("in {place}, forward or as a gradient"),
            _ => format!("in {place}, going forward"),
        };
        let bytes = if tensor.role == Role::Weight { tensor.shape[2] * tensor.dtype.bytes() } else { entry.bytes };
        all.push(allocated(Entry { bytes, ..entry }, moment));
    }
    for op in &graph.ops {
        let Some(&output) = op.outputs.first() else { continue };
        let name = format!("temporaries for {}", entry(MemoryPart::Working, graph, output).name);
        let going_back = if mode == Mode::Training { op.backward_scratch_bytes } else { 0.0 };
        for (bytes, way) in [(op.scratch_bytes, "forward"), (going_back, "back")] {
            let moment = format!("in {place}, going {way}");
            all.push(Allocated { name: name.clone(), shape: Vec::new(), dtype: None, bytes, moment });
        }
    }
    all
}
