//! What an operator's time depends on, beside its tensors and its FLOPs.

use crate::estimator::cost::time::{Arithmetic, Collective, Exchange, ProcessGroup, Time};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OpKind {
    /// Bound by memory traffic.
    Elementwise,
    /// Makes no pass over memory: a view, or a weight's entry into the graph.
    Free,
    /// A linear layer's product.
    Linear,
    /// A batched product, such as eager attention's two. `keep-matmuls` does not keep it.
    Batched,
    FusedAttention,
}

#[derive(Debug, Clone)]
pub struct Timing {
    /// None: it follows from the type of the first input.
    pub arithmetic: Option<Arithmetic>,
    /// The GPUs that share its FLOPs.
    pub gpus: f64,
    /// It stands for so many operators alike.
    pub repeats: f64,
    /// The bytes of its weight, if its kernel reads that quantised.
    pub packed_bytes: Option<f64>,
    /// What is read and written to unpack its weight before each pass.
    pub dequantised_bytes: f64,
    pub forward: PassTiming,
    pub backward: PassTiming,
}

#[derive(Debug, Clone, Default)]
pub struct PassTiming {
    /// The operators that PyTorch dispatches for it, views included.
    pub launches: f64,
    /// Read and written beside its inputs, outputs and temporaries.
    pub extra_bytes: f64,
    pub exchanges: Vec<Exchange>,
    /// It stands for a graph that has been timed alone.
    pub inner: Option<Box<Time>>,
}

impl Timing {
    pub(super) fn of(kind: OpKind, gpus: f64) -> Self {
        let [forward, backward] = match kind {
            OpKind::Free => [0.0, 0.0],
            OpKind::Elementwise => [1.0, 1.0],
            // A product flattens its input, transposes its weight and restores the shape.
            OpKind::Linear | OpKind::Batched => [4.0, 8.0],
            // The heads are split off and transposed on the way in, and joined on the way out.
            OpKind::FusedAttention => [9.0, 9.0],
        }
        .map(|launches| PassTiming { launches, ..PassTiming::default() });
        Self { arithmetic: None, gpus, repeats: 1.0, packed_bytes: None, dequantised_bytes: 0.0, forward, backward }
    }
}

impl PassTiming {
    pub fn exchange(&mut self, group: ProcessGroup, collective: Collective, bytes: f64, overlaps: bool) {
        self.exchanges.push(Exchange { group, collective, bytes, overlaps });
        // It is launched, and waited for.
        self.launches += 2.0;
    }
}
