//! The use cases on a run's logs and snapshots: holding them against its estimate, and making a record of two.

use itertools::Itertools;

use super::resolve::Resolved;
use crate::audit::record::measured::{self, MeasuredFile};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::estimator::cost;
use crate::estimator::measured::{Gap, Measurement, Quantity};
use crate::estimator::scenario::{Key, Mode, Policy, Scenario, Stack};

/// Two files of one kind, which are therefore of two runs.
pub struct Pair<'a> {
    pub recomputing: MeasuredFile<'a>,
    /// The one that took more memory.
    pub baseline: MeasuredFile<'a>,
}

fn recomputes(scenario: &Scenario) -> bool {
    scenario.mode == Mode::Training && scenario.policies().iter().any(|&policy| policy != Policy::None)
}

impl Resolved {
    /// The latest two.
    pub fn pair(&self) -> Option<Pair<'_>> {
        let is_pair = |(one, other): &(MeasuredFile, MeasuredFile)| one.measurement.is_of_kind(other.measurement);
        let (later, earlier) = self.run.measurements().tuple_combinations().find(is_pair)?;
        let (_, [one, other]) = later.measurement.shared_figure(earlier.measurement)?;
        let (recomputing, baseline) = if one <= other { (later, earlier) } else { (earlier, later) };
        Some(Pair { recomputing, baseline })
    }

    /// The files that are taken to be of this run, one of each kind. Of a pair, that depends on whether it recomputes.
    pub fn measured_files(&self) -> Vec<MeasuredFile<'_>> {
        let own = self.pair().map(|pair| if recomputes(&self.scenario) { pair.recomputing } else { pair.baseline });
        let latest = own.into_iter().chain(self.run.measurements()).unique_by(|file| file.measurement.sources.first());
        latest.sorted_by_key(|file| file.measurement.sources.first()).collect()
    }

    /// All that those files say.
    pub fn measurement(&self) -> Option<Measurement> {
        let files = self.measured_files();
        let (first, others) = files.split_first()?;
        Some(others.iter().fold(first.measurement.clone(), |all, file| all.joined(file.measurement)))
    }

    pub fn gap(&self) -> Option<Gap> {
        self.measurement().map(|measurement| Gap::of(measurement, &self.scenario))
    }

    /// Whether the measured run took more than these settings should, and than its own files should. The room that
    /// our estimate shows may then not be there.
    pub fn took_more(&self) -> bool {
        self.measurement().is_some_and(|measurement| {
            let is_above = |run: &Self| measurement.peak_above(&run.scenario, &cost::estimate(&run.scenario)).is_some();
            is_above(self) && self.run.as_filed().resolve().as_ref().map_or(true, is_above)
        })
    }

    /// Whether this is still the run that was measured, and what it took is more than its GPU holds.
    pub fn is_too_large_as_measured(&self) -> bool {
        // A server fills its share whatever the requests are, so its peak is not what it needs.
        if self.scenario.stack == Stack::Vllm {
            return false;
        }
        let peak = self.measurement().and_then(|measurement| measurement.bytes.get(&Quantity::Allocated).copied());
        peak.is_some_and(|peak| peak > self.scenario.room_bytes()) && self.run.as_filed().keys == self.run.keys
    }

    /// None without a pair of files.
    pub fn measured_record(&self, today: &str, limit: Json) -> Option<Result<Json, Problem>> {
        let Pair { recomputing, baseline } = self.pair()?;
        let refusal = |field: &str, message: &str| Err(Problem::new(Code::BadUsage, field, message.into()));
        Some(if !recomputes(&self.scenario) {
            refusal(
                Key::Policy.name(),
                "These settings recompute nothing. A measured record needs those of the run that recomputes, so set policy to that run's.",
            )
        } else if recomputing.measurement.ran_out_of_memory || baseline.measurement.ran_out_of_memory {
            refusal("", "One of the two runs ran out of memory, so its peak was not measured.")
        } else if recomputing.measurement.has_other_state(baseline.measurement) {
            refusal(
                "",
                "The two snapshots differ in their weights or optimizer state, so they differ in more than recomputation.",
            )
        } else {
            Ok(measured::record(&self.candidate(), [recomputing, baseline], today, limit))
        })
    }
}
