//! What memory is made of, and when.

use crate::common::choice::choices;

choices! {
    pub enum MemoryPart {
        Weights = "weights",
        Optimizer = "optimizer",
        Gradients = "gradients",
        Buffers = "buffers",
        Cache = "cache",
        Activations = "activations",
        Working = "working",
        Loss = "loss",
    }
}

impl MemoryPart {
    pub(crate) fn described(self) -> &'static str {
        match self {
            Self::Weights => "weights",
            Self::Optimizer => "optimizer state",
            Self::Gradients => "gradients",
            Self::Buffers => "communication buffers",
            Self::Cache => "KV cache",
            Self::Activations => "kept activations",
            Self::Working => "working memory",
            Self::Loss => "logits and loss",
        }
    }
}

/// Live bytes, by part.
#[derive(Debug, Clone, Copy, Default)]
pub struct MemoryBreakdown([f64; MemoryPart::ALL.len()]);

impl MemoryBreakdown {
    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn with(mut self, part: MemoryPart, bytes: f64) -> Self {
        self.0[part as usize] += bytes;
        self
    }

    pub fn plus(self, other: Self) -> Self {
        MemoryPart::ALL.iter().fold(self, |sum, &part| sum.with(part, other[part]))
    }

    pub fn largest(&self) -> MemoryPart {
        first_highest(MemoryPart::ALL.iter().copied(), |&part| self[part]).expect("there are parts")
    }
}

impl std::ops::Index<MemoryPart> for MemoryBreakdown {
    type Output = f64;

    fn index(&self, part: MemoryPart) -> &f64 {
        &self.0[part as usize]
    }
}

/// Of equal items the first, where `max_by` would give the last.
pub(super) fn first_highest<T>(items: impl IntoIterator<Item = T>, bytes: impl Fn(&T) -> f64) -> Option<T> {
    items.into_iter().min_by(|one, other| bytes(other).total_cmp(&bytes(one)))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum Moment {
    Loading,
    #[default]
    Start,
    /// GRPO's phases before its update.
    Generation,
    OldPolicy,
    TowerForward,
    Forward(usize),
    Head,
    Reference,
    LossBackward,
    Backward(usize),
    TowerBackward,
    EndOfBackward,
    Optimizer,
    Evaluation,
    Saving,
}

impl Moment {
    /// Whether it lies between the start of a micro-batch's forward pass and the end of its backward pass.
    pub fn is_in_micro_batch(self) -> bool {
        use Moment::*;
        !matches!(self, Loading | Generation | OldPolicy | Optimizer | Evaluation | Saving)
    }

    /// Without its layer's number.
    pub fn place(self) -> &'static str {
        match self {
            Self::Loading => "on loading",
            Self::Start => "at the start",
            Self::Generation => "in generation",
            Self::OldPolicy => "in the old policy",
            Self::TowerForward => "in the vision tower, going forward",
            Self::TowerBackward => "in the vision tower, going back",
            Self::Forward(_) => "in a layer, going forward",
            Self::Head => "in the head, going forward",
            Self::Reference => "in the reference model",
            Self::LossBackward => "in the loss, going back",
            Self::Backward(_) => "in a layer, going back",
            Self::EndOfBackward => "in the embedding, going back",
            Self::Optimizer => "in the optimizer",
            Self::Evaluation => "in evaluation",
            Self::Saving => "on saving",
        }
    }

    pub fn described(self) -> String {
        match self {
            Self::Loading => "while the model loads".into(),
            Self::Start => "at the start of the step".into(),
            Self::Generation => "while the completions are generated".into(),
            Self::OldPolicy => "while the old policy scores the completions".into(),
            Self::TowerForward => "in the forward pass of the vision tower".into(),
            Self::TowerBackward => "in the backward pass of the vision tower".into(),
            Self::Forward(layer) => format!("in the forward pass of layer {layer}"),
            Self::Head => "at the logits".into(),
            Self::Reference => "in the reference model's forward pass".into(),
            Self::LossBackward => "in the backward pass of the loss".into(),
            Self::Backward(layer) => format!("in the backward pass of layer {layer}"),
            Self::EndOfBackward => "at the end of the backward pass".into(),
            Self::Optimizer => "in the optimizer".into(),
            Self::Evaluation => "in evaluation".into(),
            Self::Saving => "while the model is saved".into(),
        }
    }
}
