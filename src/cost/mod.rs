//! From a scenario to its memory, FLOPs and rough time.
//!
//! `operators` and `blocks` describe the model as graphs; `region` turns a policy into a part of one; `walk` runs a
//! graph forward and back; `training` and `prefill` add the blocks up.

mod blocks;
mod builder;
mod estimate;
mod graph;
mod memory;
mod operators;
mod prefill;
mod region;
mod stage;
mod time;
mod training;
mod walk;
mod weights;

pub use estimate::{Comparison, Estimate, Fit, KeptTensor, Mix, Moment, Share};
pub use stage::{Choice, Stage};
pub use time::HOST_LINK_GB_PER_S;
pub use training::Step;

use crate::scenario::{Attention, Mode, Scenario};

pub fn estimate(scenario: &Scenario) -> Estimate {
    match scenario.mode {
        Mode::Training => Step::new(scenario).estimate(&scenario.training.policies),
        Mode::Prefill => prefill::estimate(scenario),
    }
}

/// The peak on CUDA, where that is known to be higher than `peak`.
///
/// Like the traces, an estimate counts the tensors that operators return, and leaves a kernel's own workspace to the
/// reserve. One workspace can outgrow any reserve: eager attention's softmax takes a further score matrix going back.
pub fn peak_with_workspace(scenario: &Scenario, peak: f64) -> Option<f64> {
    let affected = scenario.attention == Attention::Eager && scenario.mode == Mode::Training;
    affected.then(|| estimate(&scenario.changed(&|s| s.counts_workspace = true)).peak()).filter(|&higher| higher > peak)
}
