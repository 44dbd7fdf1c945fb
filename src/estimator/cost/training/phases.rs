//! The phases of a step that have no gradients: generation, the old and the reference policy, and evaluation.

use super::generation;
use crate::estimator::cost::blocks;
use crate::estimator::cost::breakdown::{MemoryPart, Moment};
use crate::estimator::cost::graph::{Dtype, Numerics, TokenSpan, Weights};
use crate::estimator::cost::walk::{Profile, Walked};
use crate::estimator::kernels::{Kernels, Reference};
use crate::estimator::scenario::{Loss, Scenario};

pub struct Phase {
    pub moment: Moment,
    pub place: PhasePlace,
    /// None where another program does the work.
    pub pass: Option<ForwardPass>,
    /// What it holds throughout.
    pub held: Vec<Held>,
}

/// Where a phase stands in the step, which decides what is alive beside it.
#[derive(Clone, Copy, PartialEq)]
pub enum PhasePlace {
    BeforeMicroBatch,
    /// While all that the trained model has kept of a micro-batch is there.
    BeforeBackward,
    AfterUpdate,
}

/// Memory that no block's walk has.
#[derive(Clone, Copy)]
pub struct Held {
    pub part: MemoryPart,
    pub name: &'static str,
    pub bytes: f64,
    /// It is so many tensors of one size.
    pub tensors: usize,
}

impl Held {
    pub fn new(part: MemoryPart, name: &'static str, bytes: f64) -> Self {
        Self { part, name, bytes, tensors: 1 }
    }

    pub fn in_tensors(self, tensors: usize) -> Self {
        Self { tensors, ..self }
    }
}

/// The model's blocks, without gradients.
pub struct ForwardPass {
    /// One for each kind of layer.
    pub kinds: Vec<Walked>,
    /// None where only the last token gets logits.
    pub head: Option<Walked>,
    /// The embeddings, the masks and the position tables, which last until the layers are done.
    pub shared_bytes: f64,
}

impl ForwardPass {
    fn with_head(scenario: &Scenario, span: TokenSpan) -> Self {
        let head = blocks::head(scenario, TokenSpan { evaluates: true, ..span });
        Self { head: Some(Walked::new(head, false, None)), ..Self::of_layers(scenario, span) }
    }

    pub fn of_layers(scenario: &Scenario, span: TokenSpan) -> Self {
        let span = TokenSpan { evaluates: true, ..span };
        let embedding = blocks::embedding(scenario, span, false);
        let masks: f64 = blocks::masks(scenario, span).iter().map(|(_, bytes)| bytes).sum();
        let layers = scenario.layers().kinds().iter();
        Self {
            kinds: layers.map(|layer| Walked::new(blocks::layer(scenario, span, layer, false), false, None)).collect(),
            head: None,
            shared_bytes: embedding[embedding.output].bytes + masks + blocks::position_table_bytes(scenario, span),
        }
    }
}

/// In their order. `span` is a micro-batch, `weights` are the whole model's, and `head` is the trained one.
pub fn of(scenario: &Scenario, kernels: &Kernels, span: TokenSpan, weights: &Weights, head: &Profile) -> Vec<Phase> {
    let scoring =
        |moment, place, span, held| Phase { moment, place, pass: Some(ForwardPass::with_head(scenario, span)), held };
    let mut phases = generation::phases(scenario, kernels, weights);
    if scenario.scores_old_policy() {
        phases.push(scoring(
            Moment::OldPolicy,
            PhasePlace::BeforeMicroBatch,
            span,
            vec![cast_weights(scenario, kernels, weights)],
        ));
    }
    if scenario.has_reference() {
        let is_one_unit =
            scenario.uses_fsdp() && kernels.reference == Reference::OneUnit && scenario.lora_rank.is_none();
        let bytes = if is_one_unit { 2.0 * weights.gathered_bytes } else { 0.0 };
        let gathered = Held::new(MemoryPart::Buffers, "the reference model, and the buffer that it arrives in", bytes);
        phases.push(match scenario.generates() || kernels.reference_runs_first {
            true => scoring(Moment::Reference, PhasePlace::BeforeMicroBatch, span, vec![gathered]),
            false => scoring(
                Moment::Reference,
                PhasePlace::BeforeBackward,
                span,
                vec![gathered, kept_logits(scenario, head)],
            ),
        });
    }
    if let Some(batch) = scenario.evaluation_batch {
        let span = TokenSpan { sequences: batch * scenario.sequences() / scenario.micro_batch, ..span };
        phases.push(scoring(
            Moment::Evaluation,
            PhasePlace::AfterUpdate,
            span,
            vec![cast_weights(scenario, kernels, weights)],
        ));
    }
    phases
}

/// Under the plain loss, the trained model's fp32 logits stay beside their log-softmax.
fn kept_logits(scenario: &Scenario, head: &Profile) -> Held {
    Held::new(MemoryPart::Loss, "the trained model's fp32 logits", fp32_logit_bytes(scenario, head))
}

/// Of a micro-batch. Only the plain loss makes them all.
pub fn fp32_logit_bytes(scenario: &Scenario, head: &Profile) -> f64 {
    let logits = head.forward.head / (2.0 * scenario.model.architecture.hidden * scenario.context_parallel);
    if scenario.loss == Loss::Plain { logits * Dtype::Fp32.bytes() } else { 0.0 }
}

/// Autocast keeps its 16-bit copy of each fp32 weight that trains until the pass ends, even without gradients.
pub fn cast_weights(scenario: &Scenario, kernels: &Kernels, weights: &Weights) -> Held {
    let (numerics, model) = (Numerics::of(scenario, kernels), &scenario.model.architecture);
    let casts = numerics.autocast && numerics.linear == Dtype::Fp32 && scenario.lora_rank.is_none();
    let looked_up = if model.head.tied { 0.0 } else { model.vocabulary * model.hidden };
    let values = if casts {
        (weights.parameters - looked_up) / scenario.gpus_per_micro_batch() * scenario.context_parallel
    } else {
        0.0
    };
    Held::new(MemoryPart::Working, "autocast's 16-bit copies of the weights", values * Dtype::Half.bytes())
        .in_tensors(4 * model.layers.len())
}
