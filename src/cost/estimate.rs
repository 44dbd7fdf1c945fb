//! What the cost model says about a scenario.

use super::graph::{Shape, Tensor};
use super::time::Time;
use super::walk::Parts;
use super::weights::Weights;
use crate::scenario::{Mode, Scenario};

#[derive(Debug, Clone, Default)]
pub struct Estimate {
    /// For the whole model.
    pub weights: Weights,
    pub stages: Vec<StageMemory>,
    /// The stage with the highest peak, which the memory figures describe.
    pub fullest: usize,
    pub capacity: f64,
    /// The capacity less the reserve.
    pub budget: f64,
    /// FLOPs of one micro-batch on one GPU.
    pub forward: Parts,
    pub recompute: Parts,
    pub backward: f64,
    /// Bytes that recomputation writes again, and bytes sent to the host, for one micro-batch through every layer.
    pub rebuilt: f64,
    pub offloaded: f64,
    /// A step, or the wait for the first token. Unknown without the GPU's rates.
    pub time: Option<Time>,
    pub serving: Serving,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct StageMemory {
    pub held: f64,
    pub layers_held: f64,
    pub peak: Mix,
    pub moment: Moment,
    /// Micro-batches' worth of the stage's activations.
    pub in_flight: f64,
    pub kv_cache: f64,
}

/// Figures that only prefill has.
#[derive(Debug, Clone, Copy, Default)]
pub struct Serving {
    pub chunks: f64,
    /// The cache that eviction frees for other requests.
    pub freed: f64,
    pub resume_seconds: Option<f64>,
    pub seconds_per_token: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum Moment {
    #[default]
    Start,
    Forward(usize),
    Head,
    LossBackward,
    Backward(usize),
    EndOfBackward,
    Optimizer,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Share {
    Weights,
    Optimizer,
    Gradients,
    Buffers,
    Cache,
    Activations,
    Working,
    Loss,
}

/// Live bytes, by `Share`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mix([f64; 8]);

#[derive(Debug, Clone, Copy, PartialEq)]
#[expect(clippy::enum_variant_names, reason = "the variants read as the answer does")]
pub enum Fit {
    Fits,
    Tight,
    DoesNotFit,
}

#[derive(Debug, Clone)]
pub struct KeptTensor {
    pub name: String,
    pub shape: Shape,
    pub dtype: &'static str,
    pub bytes: f64,
}

/// A scenario against the same one with no recomputation.
#[derive(Debug, Clone)]
pub struct Comparison {
    pub estimate: Estimate,
    /// What the baseline holds on its fullest stage; in prefill, with its working memory.
    pub baseline_held: f64,
    /// Negative where the policy holds more than the baseline.
    pub difference: f64,
}

impl Estimate {
    pub(super) fn new(scenario: &Scenario, weights: Weights, stages: Vec<StageMemory>) -> Self {
        let higher = |best: usize, index: usize| {
            if stages[index].peak.total() > stages[best].peak.total() { index } else { best }
        };
        let fullest = (0..stages.len()).fold(0, higher);
        Self {
            weights,
            stages,
            fullest,
            capacity: scenario.gpu.capacity(),
            budget: scenario.budget(),
            ..Self::default()
        }
    }

    pub fn memory(&self) -> &StageMemory {
        &self.stages[self.fullest]
    }

    pub fn peak(&self) -> f64 {
        self.memory().peak.total()
    }

    pub fn headroom(&self) -> f64 {
        self.budget - self.peak()
    }

    pub fn fits(&self) -> bool {
        self.headroom() >= 0.0
    }

    /// Fujii et al. (arXiv 2411.06465) saw no run fail that was estimated under 80 % of the capacity.
    pub fn fit(&self) -> Fit {
        match self.fits() {
            false => Fit::DoesNotFit,
            true if self.peak() > 0.8 * self.capacity => Fit::Tight,
            true => Fit::Fits,
        }
    }

    pub fn tax(&self) -> f64 {
        100.0 * self.recompute.total() / self.forward.total()
    }

    pub fn extra_step_flops(&self) -> f64 {
        100.0 * self.recompute.total() / (self.forward.total() + self.backward)
    }

    pub fn seconds(&self) -> Option<f64> {
        self.time.map(|time| time.seconds())
    }
}

impl Comparison {
    pub fn of(scenario: &Scenario) -> Self {
        Self::between(scenario.mode, super::estimate(scenario), &super::estimate(&scenario.baseline()))
    }

    pub fn between(mode: Mode, estimate: Estimate, baseline: &Estimate) -> Self {
        let (before, after) = (baseline.memory(), &estimate.stages[baseline.fullest]);
        let (baseline_held, difference) = match mode {
            Mode::Training => (before.held, before.held - after.held),
            Mode::Prefill => {
                let spared = before.peak.total() - after.peak.total();
                (before.peak.total() - before.peak[Share::Weights], spared + estimate.serving.freed)
            }
        };
        Self { estimate, baseline_held, difference }
    }

    pub fn saving(&self) -> f64 {
        self.difference.max(0.0)
    }
}

impl Mix {
    // A sweep builds tens of thousands of these in a frame, and the size-optimised build would copy each one.
    #[inline(always)]
    pub fn total(&self) -> f64 {
        let [a, b, c, d, e, f, g, h] = self.0;
        a + b + c + d + e + f + g + h
    }

    #[inline(always)]
    pub fn with(mut self, share: Share, bytes: f64) -> Self {
        self.0[share as usize] += bytes;
        self
    }

    pub fn largest(&self) -> Share {
        Share::ALL.into_iter().fold(Share::Weights, |best, share| if self[share] > self[best] { share } else { best })
    }
}

impl std::ops::Index<Share> for Mix {
    type Output = f64;

    fn index(&self, share: Share) -> &f64 {
        &self.0[share as usize]
    }
}

impl Share {
    pub const ALL: [Self; 8] = {
        use Share::*;
        [Weights, Optimizer, Gradients, Buffers, Cache, Activations, Working, Loss]
    };

    /// Its key in JSON, and its name in prose.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Weights => ("weights", "weights"),
            Self::Optimizer => ("optimizer", "optimizer state"),
            Self::Gradients => ("gradients", "gradients"),
            Self::Buffers => ("buffers", "communication buffers"),
            Self::Cache => ("cache", "KV cache"),
            Self::Activations => ("activations", "kept activations"),
            Self::Working => ("working", "working memory"),
            Self::Loss => ("loss", "logits and loss"),
        }
    }
}

impl Moment {
    pub fn described(self) -> String {
        match self {
            Self::Start => "at the start of the step".into(),
            Self::Forward(layer) => format!("in the forward pass of layer {layer}"),
            Self::Head => "at the logits".into(),
            Self::LossBackward => "in the backward pass of the loss".into(),
            Self::Backward(layer) => format!("in the backward pass of layer {layer}"),
            Self::EndOfBackward => "at the end of the backward pass".into(),
            Self::Optimizer => "in the optimizer".into(),
        }
    }
}

impl Fit {
    pub fn name(self) -> &'static str {
        ["fits", "tight", "does not fit"][self as usize]
    }
}

impl From<&Tensor> for KeptTensor {
    fn from(tensor: &Tensor) -> Self {
        let Tensor { module, name, shape, dtype, bytes, .. } = *tensor;
        Self { name: format!("{module}: {name}"), shape, dtype: dtype.name(), bytes }
    }
}
