//! How far to trust a run's time. docs/accuracy.md has the runs behind each statement.

use std::fmt;

use super::candidate::Candidate;
use crate::common::quantity::print::percent;
use crate::common::words::listed;
use crate::estimator::cost::{self, TimePart};
use crate::estimator::gpu::Source;
use crate::estimator::model::Body;
use crate::estimator::scenario::{Attention, Mode, Stack};

/// A part of the time that is smaller than this hardly matters, even if it is wrong.
const NOTABLE_PERCENT: f64 = 5.0;

pub const DECODING_EVIDENCE: &str = "The decoding speed is calibrated on Qwen's published runs of one user on A100s, and is \
    up to 25 % too high for those. On H20s it has been from 25 % too low to 82 % too high. No run with many users stands \
    behind it.";

const COMMUNICATION: [TimePart; 4] =
    [TimePart::TensorParallel, TimePart::ContextParallel, TimePart::ExpertParallel, TimePart::DataParallel];

#[derive(Debug, Clone, PartialEq)]
pub enum Doubt {
    /// What holds for any time in this mode.
    Usual(Mode),
    Decoding,
    RatesAreAssumed,
    HostBound {
        percent: f64,
    },
    Communication {
        percent: f64,
    },
    EagerAttention,
    NeverTimed(Vec<&'static str>),
}

/// None where the time is unknown.
pub fn doubts(candidate: &Candidate) -> Vec<Doubt> {
    let scenario = &candidate.scenario;
    let Some((time, rates)) = candidate.estimate().time.zip(cost::rates(scenario)) else { return Vec::new() };
    let notable = |parts: &[TimePart]| {
        let percent = 100.0 * parts.iter().map(|&part| time[part]).sum::<f64>() / time.seconds();
        (percent >= NOTABLE_PERCENT).then_some(percent)
    };
    let never_timed = [
        ("Megatron-LM's kernels", scenario.stack == Stack::Megatron),
        ("a pipeline", scenario.pipeline_parallel > 1.0),
        ("expert parallel", scenario.expert_parallel > 1.0),
        ("DeepSpeed", scenario.uses_deepspeed()),
        ("recurrent layers", scenario.layers().bodies().any(Body::is_recurrent)),
    ];
    let never_timed: Vec<_> = never_timed.into_iter().filter(|(_, is_used)| *is_used).map(|(name, _)| name).collect();
    let doubts = [
        Some(Doubt::Usual(scenario.mode)),
        (scenario.mode == Mode::Prefill).then_some(Doubt::Decoding),
        matches!(rates.tflops(rates.of_layers).source, Source::Like(_) | Source::Assumed(_))
            .then_some(Doubt::RatesAreAssumed),
        notable(&[TimePart::Launches]).map(|percent| Doubt::HostBound { percent }),
        notable(&COMMUNICATION).map(|percent| Doubt::Communication { percent }),
        (scenario.attention == Attention::Eager).then_some(Doubt::EagerAttention),
        (!never_timed.is_empty()).then_some(Doubt::NeverTimed(never_timed)),
    ];
    doubts.into_iter().flatten().collect()
}

impl fmt::Display for Doubt {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Usual(Mode::Training) => write!(
                out,
                "On A100s and H100s, long steps have mostly come within 15 % of their estimates, though five runs on \
                 many GPUs took up to 55 % longer. torch.compile and fp8 training are faster, and are not modelled."
            ),
            Self::Usual(Mode::Prefill) => write!(
                out,
                "Few first tokens have been held against measurements, so allow for 30 % either way. Queueing and \
                 tokenising are left out."
            ),
            Self::Decoding => write!(out, "{DECODING_EVIDENCE}"),
            Self::RatesAreAssumed => write!(out, "This GPU's rate for these products is assumed, not measured."),
            Self::HostBound { percent: share } => write!(
                out,
                "The GPU waits for the host {} of the time. That depends on your CPU, and such runs have been off by 40 %.",
                percent(*share)
            ),
            Self::Communication { percent: share } => write!(
                out,
                "Communication takes {} of the time. That assumes a well-tuned cluster: give your own links' rates if \
                 you know them.",
                percent(*share)
            ),
            Self::EagerAttention => write!(out, "With eager attention, estimates have been up to 40 % too short."),
            Self::NeverTimed(features) => {
                write!(out, "No measured time stands behind {}.", listed(features, "or"))
            }
        }
    }
}
