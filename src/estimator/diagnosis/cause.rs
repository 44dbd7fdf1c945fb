//! What an error's own figures say of its cause and its GPU.

use super::error::OutOfMemory;
use crate::common::choice::choices;
use crate::common::quantity::GIB;
use crate::estimator::gpu::{self, Gpu};

/// What a process may hold outside PyTorch's allocator, for its CUDA context and NCCL, where the message does not say.
const OWN_OVERHEAD: f64 = 2.5 * GIB;
/// The driver keeps less than this for itself.
const DRIVER: f64 = 0.75 * GIB;

choices! {
    pub enum Cause {
        TooLarge = "too-large",
        Fragmentation = "fragmentation",
        AnotherProcess = "another-process",
        Unknown = "unknown",
    }
}

impl OutOfMemory {
    /// Reserved by PyTorch, in blocks that no tensor fills.
    pub fn unused(&self) -> Option<f64> {
        Some((self.reserved? - self.allocated?).max(0.0))
    }

    /// At least this much of the GPU is not this process's.
    pub fn held_by_others(&self) -> Option<f64> {
        let own = self.in_use.or(self.reserved.map(|reserved| reserved + OWN_OVERHEAD))?;
        Some((self.capacity? - self.free? - own - DRIVER).max(0.0))
    }

    /// What this process held outside PyTorch's allocator, where that is more than usual.
    pub fn unusual_overhead(&self) -> Option<f64> {
        Some(self.in_use? - self.reserved?).filter(|&bytes| bytes > OWN_OVERHEAD)
    }

    /// What stood in the way of this one request. The run may have been too large all the same.
    pub fn cause(&self) -> Cause {
        let (Some(free), Some(unused), Some(others)) = (self.free, self.unused(), self.held_by_others()) else {
            return if self.capacity.is_some_and(|all| self.requested.bytes > all) {
                Cause::TooLarge
            } else {
                Cause::Unknown
            };
        };
        // Some blocks are always partly empty.
        let is_much = unused > 0.03 * self.capacity.unwrap_or(0.0);
        match self.requested.bytes {
            bytes if others > 0.0 && others >= unused && bytes <= free + unused + others => Cause::AnotherProcess,
            bytes if is_much && bytes <= free + unused => Cause::Fragmentation,
            bytes if others > 0.0 && bytes <= free + unused + others => Cause::AnotherProcess,
            _ => Cause::TooLarge,
        }
    }

    /// Capacities differ a little with the driver, and several GPUs have about the same.
    pub fn could_be_on(&self, gpu: &Gpu) -> bool {
        self.capacity.is_none_or(|capacity| (capacity / gpu.capacity() - 1.0).abs() <= 0.03)
    }

    /// A preset of that capacity, or else a GPU of which nothing more is known.
    pub fn gpu(&self) -> Option<Gpu> {
        let capacity = self.capacity?;
        let distance = |gpu: &&Gpu| (gpu.capacity() / capacity - 1.0).abs();
        let nearest = gpu::presets().min_by(|one, other| distance(one).total_cmp(&distance(other)));
        Some(nearest.filter(|gpu| distance(gpu) < 0.01).cloned().unwrap_or(Gpu::of_capacity(capacity)))
    }
}
