//! What a run was measured to take, held against its estimate. Each part uses only those listed before it.

// Reading a file.
mod logs;
mod measurement;
mod snapshot;

// Like against like.
mod expected;
mod naming;

// Why the two differ.

mod explain;

mod gap;

pub use expected::{Compared, Expected};
pub use explain::Explanation;
pub use gap::{Agreement, Gap};
pub use logs::ambiguous_unit;
pub use measurement::{Measurement, Quantity, Source};
pub use naming::NamedGroup;
pub use snapshot::{MOST_SNAPSHOT_BYTES, POINTS, Recording};
