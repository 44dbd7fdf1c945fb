//! What the builder notes for an operator's time: its launches, its extra traffic and its collectives.

use super::builder::Builder;
use super::timing::Timing;
use crate::estimator::cost::time::{Collective, ProcessGroup};
use crate::estimator::kernels::Gathering;

impl Builder<'_> {
    /// That of the latest operator.
    pub fn timing(&mut self) -> &mut Timing {
        &mut self.last().timing
    }

    pub fn launches(&mut self, forward: f64, backward: f64) -> &mut Self {
        let timing = self.timing();
        (timing.forward.launches, timing.backward.launches) = (forward, backward);
        self
    }

    pub fn extra_traffic(&mut self, forward: f64, backward: f64) -> &mut Self {
        self.timing().forward.extra_bytes += forward;
        self.timing().backward.extra_bytes += backward;
        self
    }

    /// The latest operator gathers a tensor of so many `bytes` in one pass, and scatters one in the other.
    pub fn gathers(&mut self, group: ProcessGroup, bytes: f64) {
        self.timing().forward.exchange(group, Collective::AllGather, bytes, false);
        self.timing().backward.exchange(group, Collective::AllGather, bytes, false);
    }

    /// Every tensor-parallel GPU works on all the `bytes` of the latest operator's input, so each has only a part of its
    /// gradient.
    pub fn shares_input(&mut self, bytes: f64, needs_gradient: bool) {
        let (is_scattered, gathering) = (self.scenario.sequence_split() > 1.0, self.kernels.gathering);
        // A module that gathers its input once also scatters that input's gradient.
        if self.scenario.tensor_parallel == 1.0 || is_scattered && gathering == Gathering::PerModule {
            return;
        }
        if is_scattered {
            self.timing().forward.exchange(ProcessGroup::Tensor, Collective::AllGather, bytes, false);
        }
        if needs_gradient {
            // Megatron-LM makes the weight's gradient meanwhile.
            let overlaps = gathering == Gathering::PerProduct;
            self.timing().backward.exchange(ProcessGroup::Tensor, Collective::AllReduce, bytes, overlaps);
        }
    }

    /// Every tensor-parallel GPU has a term of the latest operator's result, of so many `bytes` for all the tokens.
    pub fn sums_result(&mut self, bytes: f64) {
        if self.scenario.sequence_split() > 1.0 {
            self.gathers(ProcessGroup::Tensor, bytes);
        } else if self.scenario.tensor_parallel > 1.0 {
            self.timing().forward.exchange(ProcessGroup::Tensor, Collective::AllReduce, bytes, false);
        }
    }
}
