//! A claim in percent, as its author states it.

use serde::{Deserialize, Serialize};

use crate::common::choice::{Choice, choices};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::words::quoted;

const LESS_MEMORY: &str = "claimed_less_memory_percent";
const MORE_FLOPS: &str = "claimed_more_flops_percent";
const FLOPS_OF: &str = "claimed_flops_of";

/// "So much less memory for so many more FLOPs", as people put it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub memory_percent: f64,
    pub flops_percent: f64,
    /// None where the claim does not say.
    pub flops_of: Option<Base>,
}

choices! {
    /// What a claim's FLOPs are a share of.
    pub enum Base {
        Step = "step",
        ForwardPass = "forward",
    }
}

impl Base {
    pub fn described(self) -> &'static str {
        match self {
            Self::Step => "a step",
            Self::ForwardPass => "the forward pass",
        }
    }
}

impl Claim {
    /// Reads the two figures, each with or without its percent sign.
    pub fn typed(memory: &str, flops: &str, flops_of: Option<Base>) -> Result<Self, Problem> {
        let percent = |text: &str, what: &str, most: f64| {
            let number = Json::typed(text.trim().trim_end_matches('%')).as_f64();
            number.filter(|number| (0.0..=most).contains(number)).ok_or_else(|| {
                let message =
                    format!("The {what} must be a percentage from 0 to {most}, such as 12.5, but is {}.", quoted(text));
                Problem::new(Code::OutOfRange, "", message)
            })
        };
        Ok(Self {
            memory_percent: percent(memory, "memory saved", 100.0)?,
            flops_percent: percent(flops, "share of extra FLOPs", 1000.0)?,
            flops_of,
        })
    }

    /// The one that `put_in` left in a record.
    pub fn in_record(record: &Json) -> Option<Self> {
        let flops_of = record.get(FLOPS_OF).and_then(Json::as_text).and_then(Base::spelt);
        Self::typed(&record.get(LESS_MEMORY)?.plain(), &record.get(MORE_FLOPS)?.plain(), flops_of).ok()
    }

    pub(super) fn put_in(self, record: &mut Json) {
        record.set(LESS_MEMORY, self.memory_percent.into());
        record.set(MORE_FLOPS, self.flops_percent.into());
        self.flops_of.into_iter().for_each(|base| record.set(FLOPS_OF, base.name().into()));
    }
}
