//! One chunk's pass through the model.

use crate::estimator::cost::blocks;
use crate::estimator::cost::graph::TokenSpan;
use crate::estimator::cost::walk::Walked;
use crate::estimator::kernels::{CacheLayout, Chunking};
use crate::estimator::model::Layer;
use crate::estimator::scenario::{Logits, Scenario};
use crate::estimator::trainers;

/// How a prompt is cut up.
#[derive(Clone, Copy)]
pub struct Chunks {
    /// Of one sequence, in a full chunk.
    pub tokens: f64,
    /// The sequences that share a chunk.
    pub sequences: f64,
    /// For one sequence.
    pub count: f64,
}

impl Chunks {
    pub fn of(scenario: &Scenario) -> Self {
        let (limit, length) = (scenario.chunk_tokens.unwrap_or(f64::INFINITY), scenario.sequence_length);
        let sequences = match trainers::kernels(scenario).chunking {
            Chunking::EachSequence => scenario.micro_batch,
            Chunking::WholePass => (limit / length).clamp(1.0, scenario.micro_batch),
        };
        let tokens = limit.min(length);
        Self { tokens, sequences, count: (length / tokens).ceil() }
    }
}

pub struct Pass<'a> {
    pub scenario: &'a Scenario,
    pub chunks: Chunks,
    pub span: TokenSpan,
    pub embedding: Walked,
    /// One for each kind of layer.
    pub kinds: Vec<Walked>,
    pub head: Walked,
}

impl<'a> Pass<'a> {
    pub fn new(scenario: &'a Scenario, chunks: Chunks, index: f64) -> Self {
        let past = index * chunks.tokens;
        let queries = chunks.tokens.min(scenario.sequence_length - past);
        let span = TokenSpan {
            sequences: chunks.sequences,
            queries,
            past,
            previous_chunk: chunks.tokens.min(past),
            evaluates: false,
            generates: false,
            free_bytes: f64::INFINITY,
        };
        // The layers that borrow their keys are the last, so transformers runs them only on the token that has logits.
        let skips = scenario.logits == Logits::Last && trainers::kernels(scenario).cache == CacheLayout::Concatenated;
        let last_token = TokenSpan { queries: 1.0, past: past + queries - 1.0, ..span };
        let span_of = |layer: &Layer| if skips && layer.borrows_keys() { last_token } else { span };
        let kinds = scenario
            .layers()
            .kinds()
            .iter()
            .map(|layer| Walked::new(blocks::layer(scenario, span_of(layer), layer, false), false, None));
        let head_span = span_of(&scenario.layers()[scenario.layers().len() - 1]);
        let (embedding, head) = (blocks::embedding(scenario, span, false), blocks::head(scenario, head_span));
        Self {
            scenario,
            chunks,
            span,
            embedding: Walked::new(embedding, false, None),
            kinds: kinds.collect(),
            head: Walked::new(head, false, None),
        }
    }

    pub fn layer(&self, layer: usize) -> &Walked {
        &self.kinds[self.scenario.layers().kind_of(layer)]
    }
}
