//! A training step: `step` walks the blocks, `stage` follows one GPU through it, and `pipeline` adds the stages up.

mod bounds;
mod buffers;
mod evaluation;
mod gradients;
mod inventory;
mod pipeline;
mod schedule;
mod stage;
mod step;
mod timing;
mod trace;
mod tracer;

pub use bounds::{OperatorBound, StepBound};
pub use evaluation::Evaluation;
pub use inventory::inventory;
pub use pipeline::Pipeline;
pub use schedule::Schedule;
pub use stage::{LayerCost, Stage};
pub use step::{KeptTensor, MaskSet, Step};
