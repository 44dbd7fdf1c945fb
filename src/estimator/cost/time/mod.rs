//! How long work takes: on the GPU, between GPUs, and on the host that launches it.

mod clock;
mod links;
mod parts;
mod rates;

pub use clock::{Clock, Work};
pub use links::{Collective, Exchange, ProcessGroup};
pub use parts::{Time, TimePart};
pub use rates::{Arithmetic, Rates};
