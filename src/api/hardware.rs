//! The run on other types and numbers of GPUs, each in its own best layout with its own best plan.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::proposal::Proposal;
use super::resolve::Resolved;
use crate::estimator::gpu::{self, Gpu};
use crate::estimator::plan::layouts::{MOST_GPUS, Space, ranked};
use crate::estimator::plan::{Candidate, Fault, KnownFaults};
use crate::estimator::scenario::{Key, Mode, Scenario};

/// A budget tries the fewest GPUs that will do, and doubles them until it has so many counts.
const COUNTS: usize = 3;

/// More GPUs are not worth a saving that is smaller than this.
const AS_CHEAP: f64 = 1.03;

pub struct OnGpu {
    pub gpu: Gpu,
    /// The run as it is, but for the GPU.
    pub moved: Scenario,
    /// Why it cannot start there.
    pub fault: Option<Fault>,
    /// One for each number of GPUs that was tried and fits, the fewest first.
    pub setups: Vec<Proposal>,
}

impl OnGpu {
    /// The cheapest setup that meets any deadline, or else the fastest.
    pub fn pick(&self) -> Option<&Proposal> {
        let has_deadline = self.moved.deadline_hours().is_some();
        let in_time =
            || self.setups.iter().filter(|setup| !has_deadline || setup.candidate.meets_deadline() == Some(true));
        let least = in_time().map(|setup| gpu_hours(&setup.candidate)).fold(f64::MAX, f64::min);
        in_time().find(|setup| gpu_hours(&setup.candidate) <= AS_CHEAP * least).or(self.setups.last())
    }

    /// For a billion tokens, with the pick.
    pub fn gpu_hours(&self) -> Option<f64> {
        Some(self.pick()?.candidate.throughput()?.gpu_hours_per_billion_tokens)
    }
}

fn gpu_hours(candidate: &Candidate) -> f64 {
    candidate.throughput().map_or(f64::MAX, |speed| speed.gpu_hours_per_billion_tokens)
}

impl Resolved {
    /// The run's own GPU, and then those that have a price.
    pub fn own_gpus(&self) -> Vec<Gpu> {
        let priced = self.scenario.gpu_prices.iter().flat_map(|prices| prices.gpus());
        [self.scenario.gpu.clone()].into_iter().chain(priced).unique_by(|gpu| gpu.name.clone()).collect()
    }

    /// Those, and then the usual presets.
    pub fn gpus_to_compare(&self) -> Vec<Gpu> {
        self.own_gpus().into_iter().chain(gpu::usual().cloned()).unique_by(|gpu| gpu.name.clone()).collect()
    }

    /// The GPUs on which it can run come first, and of them the one that takes the fewest GPU-hours.
    pub fn on_each_gpu(&self) -> Vec<OnGpu> {
        let mut rows = self.gpus_to_compare().iter().map(|gpu| self.on_gpu(gpu)).collect_vec();
        rows.sort_by_key(|row| (row.setups.is_empty(), OrderedFloat(row.gpu_hours().unwrap_or(f64::MAX))));
        rows
    }

    /// On as many GPUs as the run has. With `training_tokens`, on other numbers too.
    pub fn on_gpu(&self, gpu: &Gpu) -> OnGpu {
        let keys = Vec::from_iter((*gpu != self.scenario.gpu).then(|| (Key::Gpu, gpu.spelling())));
        let reading = self.settled_run().changed(&keys).gather().reading.unwrap_or_else(|_| self.reading.clone());
        let fault = KnownFaults::of(&self.reading.scenario).first_new_in(&reading.scenario);
        let space = Space::freed(&reading);
        let setup = |gpus: f64| {
            let plan = ranked(&space, gpus, 1).pop()?.plan.scenario;
            // A server's layout stays open, so that it follows the number of users.
            let is_served = plan.mode == Mode::Prefill;
            let proposal = if is_served { self.propose_exactly(&plan) } else { self.propose_with_layout(&plan) };
            Some(proposal).filter(|proposal| proposal.candidate.scenario.gpu == *gpu)
        };
        let setups = match (&fault, self.scenario.training_tokens) {
            (Some(_), _) => Vec::new(),
            (None, None) => Vec::from_iter(setup(self.scenario.world_size())),
            (None, Some(_)) => self.for_a_budget(setup),
        };
        OnGpu { gpu: gpu.clone(), moved: self.scenario.on_gpu(gpu), fault, setups }
    }

    /// The fewest powers of two that fit, the run's own number, and the first power of two that meets the deadline.
    fn for_a_budget(&self, setup: impl Fn(f64) -> Option<Proposal>) -> Vec<Proposal> {
        let gpus_of = |setup: &Proposal| setup.candidate.scenario.world_size();
        let powers = || (0..=MOST_GPUS.ilog2()).map(|power| f64::from(1 << power));
        let mut setups = powers().filter_map(&setup).take(COUNTS).collect_vec();
        if let Some((deadline, last)) = self.scenario.deadline_hours().zip(setups.last())
            && let Some(hours) = last.candidate.total_hours().filter(|&hours| hours > deadline)
        {
            let least = (gpus_of(last) * hours / deadline).min(MOST_GPUS.into());
            for more in powers().filter(|&gpus| gpus >= least).filter_map(&setup).take(COUNTS) {
                let is_in_time = more.candidate.meets_deadline() == Some(true);
                setups.push(more);
                if is_in_time {
                    break;
                }
            }
        }
        let own = self.scenario.world_size();
        if setups.iter().all(|setup| gpus_of(setup) != own) {
            setups.extend(setup(own));
        }
        setups
            .into_iter()
            .sorted_by_key(|setup| OrderedFloat(gpus_of(setup)))
            .dedup_by(|one, next| gpus_of(one) == gpus_of(next))
            .collect()
    }
}
