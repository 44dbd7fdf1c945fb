//! The pickle that `torch.cuda.memory._dump_snapshot` writes. Each part uses only those listed before it.

mod history;

mod blocks;

mod steps;

mod recording;

pub use recording::{BlockGroup, Lifetime, POINTS, Recording};

use super::measurement::{Measurement, Quantity, Source};
use crate::common::code::Code;
use crate::common::pickle::{Pickle, PickleError};
use crate::common::problem::Problem;
use blocks::Blocks;
use history::{Action, History};

pub const MOST_SNAPSHOT_BYTES: usize = 256 << 20;
/// The memory that its values may take. A real snapshot's take up to four times its size.
const MOST_VALUE_BYTES: usize = 5 * MOST_SNAPSHOT_BYTES;
/// The pickle's share of the time that reading takes.
const PICKLES_SHARE: f64 = 0.6;

const RECORD_LESS: &str = "Record two or three steps, or pass max_entries=200000 to _record_memory_history.";

impl Measurement {
    pub fn check_snapshot_size(bytes: f64) -> Result<(), Problem> {
        let message =
            format!("The snapshot is larger than the limit of {} MiB. {RECORD_LESS}", MOST_SNAPSHOT_BYTES >> 20);
        if bytes > MOST_SNAPSHOT_BYTES as f64 { Err(Problem::new(Code::TooLarge, "", message)) } else { Ok(()) }
    }

    /// `progress` is told the share of the work that is done.
    pub fn of_snapshot(bytes: &[u8], progress: &dyn Fn(f64)) -> Result<Self, Problem> {
        Self::check_snapshot_size(bytes.len() as f64)?;
        let pickle =
            Pickle::read(bytes, MOST_VALUE_BYTES, &|share| progress(PICKLES_SHARE * share)).map_err(refusal)?;
        let unsupported = |message: &str| Problem::new(Code::UnsupportedFile, "", message.into());
        let history = History::of(pickle.root()).ok_or_else(|| {
            unsupported(
                "This pickle is no memory snapshot. Give the file that torch.cuda.memory._dump_snapshot writes.",
            )
        })?;
        if !history.events.iter().any(|event| event.action == Action::Allocate) {
            return Err(unsupported(
                "This snapshot has no history, so it has no peak. Call torch.cuda.memory._record_memory_history() \
                 before the steps that it should cover.",
            ));
        }
        progress(0.7);
        let (blocks, updates) = (Blocks::of(&history), steps::updates(&history));
        let recording = Recording::of(&history, &blocks, &updates, steps::fullest_pass(&blocks, &updates));
        progress(0.85);
        let peaks =
            [(Quantity::Allocated, blocks.peak_allocated_bytes), (Quantity::Reserved, blocks.peak_reserved_bytes)];
        Ok(Self {
            sources: vec![Source::Snapshot],
            bytes: peaks.into_iter().map(|(quantity, bytes)| (quantity, bytes as f64)).collect(),
            step_seconds: steps::step_seconds(&updates).filter(|&seconds| seconds > 0.0),
            growth_bytes: steps::growth_bytes(&blocks, &updates),
            ran_out_of_memory: history.events.iter().any(|event| event.action == Action::OutOfMemory),
            recording: Some(recording),
            ..Self::of_file(bytes)
        })
    }
}

fn refusal(error: PickleError) -> Problem {
    let (code, message) = match error {
        PickleError::CutShort => (Code::BadSyntax, "The snapshot is cut short. Copy or write it again.".into()),
        PickleError::Damaged(at) => {
            (Code::BadSyntax, format!("The pickle is damaged at byte {at}. Copy or write it again."))
        }
        PickleError::HoldsObjects => (
            Code::UnsupportedFile,
            "This pickle holds Python objects, which a memory snapshot never does. Nothing in it was run.".into(),
        ),
        PickleError::TooDeep => (Code::TooDeep, "This pickle nests more deeply than a memory snapshot does.".into()),
        PickleError::TooManyValues => {
            (Code::TooLarge, format!("The pickle has too many values to read. {RECORD_LESS}"))
        }
    };
    Problem::new(code, "", message)
}
