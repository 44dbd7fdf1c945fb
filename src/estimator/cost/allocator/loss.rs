//! What the allocator needs beside the tensors, as a share of their peak.

use std::sync::{Arc, LazyLock};

use super::Trace;

/// Our trace has the run's large tensors in nearly their order, and a small change of order moves the result: see
/// docs/virtual-gpu.md.
const REPLAY_ALLOWANCE: f64 = 0.05;
/// The worst loss in a measured run is 45 %. With this limit, a run that has much to spare needs no replay.
const MOST: f64 = 0.5;

/// Far past any GPU. Beyond it the model's addresses could overflow.
pub const MOST_REPLAYED_BYTES: f64 = 1e13;

type Replay = LazyLock<f64, Box<dyn FnOnce() -> f64 + Send>>;

#[derive(Debug, Clone)]
pub enum Loss {
    Known(f64),
    /// It takes as long as many estimates, so it is made only if it is asked for.
    Replayed(Arc<Replay>),
}

impl Default for Loss {
    fn default() -> Self {
        Self::Known(0.0)
    }
}

impl Loss {
    /// `trace` makes that of a run with this peak. `pinned_bytes` are lost beside what its replay shows.
    pub fn replayed(peak_bytes: f64, pinned_bytes: f64, trace: impl FnOnce() -> Trace + Send + 'static) -> Self {
        if peak_bytes > MOST_REPLAYED_BYTES {
            return Self::Known(REPLAY_ALLOWANCE);
        }
        let replay = move || {
            let trace = trace();
            let lost_bytes = pinned_bytes + (trace.least_capacity() - trace.peak_bytes) as f64;
            (lost_bytes / peak_bytes + REPLAY_ALLOWANCE).min(MOST)
        };
        Self::Replayed(Arc::new(LazyLock::new(Box::new(replay))))
    }

    pub fn share(&self) -> f64 {
        match self {
            Self::Known(share) => *share,
            Self::Replayed(replay) => ***replay,
        }
    }

    /// The least and the most that it can be, with no replay.
    pub fn bounds(&self) -> [f64; 2] {
        match self {
            Self::Known(share) => [*share; 2],
            Self::Replayed(_) => [REPLAY_ALLOWANCE, MOST],
        }
    }
}
