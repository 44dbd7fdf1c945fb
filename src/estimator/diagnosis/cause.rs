//! What an error's own figures say of its cause and its GPU.

use super::error::{Kind, OutOfMemory};
use super::server::Shortage;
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
        ProcessCap = "process-cap",
        OutsideAllocator = "outside-allocator",
        HostMemory = "host-memory",
        CacheTooSmall = "cache-too-small",
        NoRoomForCache = "no-room-for-cache",
        NoRoomBesideCache = "no-room-beside-cache",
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
        match (&self.kind, self.requested_bytes()) {
            (Kind::Allocator, Some(requested)) => self.cause_of_request(requested),
            (Kind::Library(name), _) if name != "PyTorch" => Cause::OutsideAllocator,
            (Kind::Allocator | Kind::Library(_), _) => Cause::Unknown,
            (Kind::Host, _) => Cause::HostMemory,
            (Kind::Server(failure), _) => match failure.shortage {
                Shortage::SmallCache => Cause::CacheTooSmall,
                Shortage::NoCache => Cause::NoRoomForCache,
                Shortage::NoneBesideCache => Cause::NoRoomBesideCache,
                Shortage::LessFree => Cause::AnotherProcess,
            },
        }
    }

    fn cause_of_request(&self, requested: f64) -> Cause {
        let is_capped = self
            .allowed
            .zip(self.reserved.or(self.allocated))
            .is_some_and(|(allowed, held)| held + requested > allowed);
        if is_capped && self.free >= Some(requested) {
            return Cause::ProcessCap;
        }
        let (Some(free), Some(unused), Some(others)) = (self.free, self.unused(), self.held_by_others()) else {
            let is_too_large = self.capacity.is_some_and(|all| requested + self.allocated.unwrap_or(0.0) > 0.97 * all);
            return if is_too_large { Cause::TooLarge } else { Cause::Unknown };
        };
        // Some blocks are always partly empty.
        let is_much = unused > 0.03 * self.capacity.unwrap_or(0.0);
        match requested {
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

    pub fn gpu(&self) -> Option<Gpu> {
        self.capacity.map(gpu::with_capacity)
    }
}
