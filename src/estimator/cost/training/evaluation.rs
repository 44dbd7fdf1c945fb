//! A forward pass without gradients, between two steps.

use crate::estimator::cost::blocks;
use crate::estimator::cost::graph::TokenSpan;
use crate::estimator::cost::walk::Walked;
use crate::estimator::scenario::Scenario;

pub struct Evaluation {
    /// One for each kind of layer.
    pub kinds: Vec<Walked>,
    pub head: Walked,
    /// The embeddings, the masks and the position tables, which last until the layers are done.
    pub shared_bytes: f64,
}

impl Evaluation {
    /// None if the run never evaluates.
    pub fn of(scenario: &Scenario) -> Option<Self> {
        let sequences = scenario.evaluation_batch? * scenario.sequences() / scenario.micro_batch;
        let span = TokenSpan { sequences, evaluates: true, ..TokenSpan::whole(scenario) };
        let walked = |graph| Walked::new(graph, false, None);
        let embedding = blocks::embedding(scenario, span, false);
        let masks: f64 = blocks::masks(scenario, span).iter().map(|(_, bytes)| bytes).sum();
        let layers = scenario.layers().kinds().iter();
        Some(Self {
            kinds: layers.map(|layer| walked(blocks::layer(scenario, span, layer, false))).collect(),
            head: walked(blocks::head(scenario, span)),
            shared_bytes: embedding[embedding.output].bytes + masks + blocks::position_table_bytes(scenario, span),
        })
    }
}
