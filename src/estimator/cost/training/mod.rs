//! A training step. `step` walks the blocks, and `trace` follows one GPU through them tensor by tensor. `stage` gives that
//! GPU's peak in closed form, and `pipeline` adds the stages up.

mod bounds;
mod buffers;
mod generation;
mod gradients;
mod phases;
mod pipeline;
mod schedule;
mod stage;
mod step;
mod timing;
mod tower;
mod trace;

pub use bounds::{OperatorBound, StepBound};
pub use pipeline::Pipeline;
pub use schedule::Schedule;
pub use stage::{LayerCost, Stage};
pub use step::{KeptTensor, MaskSet, Step};
pub use trace::{Extent, Failure, Trace};
