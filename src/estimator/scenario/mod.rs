//! The run that figures describe: its keys with their types, and how it is changed and saved.

mod choices;
mod declare;
mod describe;
mod edit;
mod keys;
mod kinds;
mod layout;
mod policies;
mod variants;
mod write;

pub use choices::{
    Attention, CacheType, Counting, Logits, LoraTargets, Loss, Mode, Optimizer, Policy, Precision, Stack, WeightType,
};
pub use declare::{Group, Scope};
pub use describe::describe_policies;
#[cfg(not(target_arch = "wasm32"))]
pub use edit::defaults_that_follow;
pub use edit::{edited, spelt_out};
pub use keys::{Given, Key, MOST_GPUS, Scenario};
pub use kinds::Domain;
pub use policies::Policies;
pub use write::Changes;
