//! The run that figures describe: its keys with their types, and how it is changed and saved.

mod choices;
mod declare;
mod describe;
mod images;
mod keys;
mod kinds;
mod layout;
mod objective;
mod policies;
mod prices;
mod reserve;
mod targets;
mod trainer;
mod variants;
mod write;

pub use choices::{
    Allocator, Attention, CacheType, Counting, Generator, KernelLibrary, Logits, Loss, Minimise, Mode, Objective,
    Optimizer, Policy, Precision, Stack, TrainedTables, WeightType,
};
pub use declare::{Group, Scope};
pub use describe::{describe_policies, explain_policies};
pub use keys::default_max_num_seqs;
pub use keys::{
    BATCH_TOLERANCE, DEEPSPEED_BUCKET, Given, Key, LAUNCH_US, LOSS_CHUNK_TOKENS, MOST_GPUS, MOST_IN_A_BATCH,
    SUSTAINED_SHARE, Scenario,
};
pub use kinds::Domain;
pub use kinds::MOST_JOB_TOKENS;
pub use policies::Policies;
pub use prices::Prices;
pub use reserve::{EXPANDABLE_LOSS, EXPANDABLE_SETTING, OLDER_VLLM_SHARE};
pub use targets::{LoraTargets, Modules};
pub use trainer::Trainer;
pub(super) use trainer::with_trainers;
pub use write::{Changes, changes_json};
