//! The use cases, over named files: load, estimate, plan and diagnose. The page, the command and the APIs for programs
//! only show their answers. Each part uses only those listed before it.

// What the user says.
mod aside;
mod run_file;

mod report;

mod file;

mod run;

mod changing;

mod echoes;

// What follows from it.
mod patch;
mod resolve;

mod proposal;

mod reach;

pub(crate) mod diagnose;
pub(crate) mod hardware;
pub(crate) mod measured;
pub(crate) mod plan;
pub(crate) mod tables;

// The same as JSON. A key, once released, keeps its name and meaning.
pub(crate) mod json;
pub mod typed;

mod answers;

pub use answers::{check, diagnose, estimate, plan};
pub use file::File;
pub(crate) use file::{Content, MOST_FILE_BYTES};
pub use json::answer::Answer;
pub(crate) use patch::Patch;
pub(crate) use proposal::{Offer, Proposal};
pub(crate) use reach::Longest;
pub(crate) use resolve::{Found, Resolved};
pub use run::Run;
pub(crate) use run::is_of_the_site;
pub(crate) use run_file::RunFile;
