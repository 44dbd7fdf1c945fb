//! The result of the command `compare-gpus`.

use serde::Serialize;

use super::estimate::Figures;
use super::files::{FilesRead, JsonObject};
use crate::api::hardware::OnGpu;
use crate::api::{Proposal, Resolved};
use crate::common::json::Json;
use crate::estimator::plan::Candidate;
use crate::estimator::scenario::Key;

#[derive(Serialize)]
pub struct GpuTypes {
    /// Those on which the run fits come first, and of them the one that takes the fewest GPU-hours.
    gpus: Vec<GpuRow>,
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<FilesRead>,
}

#[derive(Serialize)]
struct GpuRow {
    gpu: String,
    /// Whether it fits and can start, with the layout and the plan in `changes`.
    runs: bool,
    /// Why it cannot start there.
    refusal: Option<String>,
    #[serde(flatten)]
    pick: Setup,
    equal_cost_price: Option<f64>,
    /// With `training_tokens`: each number of GPUs that was tried and fits, the fewest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    counts: Option<Vec<Setup>>,
}

#[derive(Serialize)]
struct Setup {
    count: f64,
    changes: JsonObject,
    estimate: Figures,
}

impl Setup {
    fn new(changes: Json, candidate: &Candidate) -> Self {
        Self { count: candidate.scenario.world_size(), changes: JsonObject(changes), estimate: Figures::of(candidate) }
    }

    fn of(proposal: &Proposal) -> Self {
        Self::new(proposal.effect.clone(), &proposal.candidate)
    }

    fn as_it_is(row: &OnGpu, run: &Resolved) -> Self {
        let gpu = (row.gpu != run.scenario.gpu).then(|| (Key::Gpu.name(), row.gpu.spelling()));
        Self::new(Json::object(gpu), &Candidate::of(row.moved.clone()))
    }
}

impl GpuTypes {
    pub fn of(run: &Resolved) -> Self {
        let rows = run.on_each_gpu();
        let own_hours = rows.iter().find(|row| row.gpu == run.scenario.gpu).and_then(OnGpu::gpu_hours);
        let own_cost = own_hours.zip(run.scenario.price_per_gpu_hour).map(|(hours, price)| hours * price);
        let row = |row: &OnGpu| GpuRow {
            gpu: row.gpu.name.clone(),
            runs: !row.setups.is_empty(),
            refusal: row.fault.as_ref().map(ToString::to_string),
            pick: row.pick().map_or_else(|| Setup::as_it_is(row, run), Setup::of),
            equal_cost_price: own_cost.zip(row.gpu_hours()).map(|(cost, hours)| cost / hours),
            counts: run.scenario.training_tokens.map(|_| row.setups.iter().map(Setup::of).collect()),
        };
        Self { gpus: rows.iter().map(row).collect(), notes: run.gathered.caveats(), files: FilesRead::of(run) }
    }
}
