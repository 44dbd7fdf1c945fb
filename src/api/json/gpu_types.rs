//! The result of the command `compare-gpus`.

use serde::Serialize;

use super::estimate::Figures;
use super::files::{FilesRead, JsonObject};
use crate::api::Resolved;
use crate::api::tables::{OnGpu, Standing};

#[derive(Serialize)]
pub struct GpuTypes {
    /// Those on which the run fits come first, and of them the fastest.
    gpus: Vec<GpuRow>,
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<FilesRead>,
}

#[derive(Serialize)]
struct GpuRow {
    gpu: String,
    /// Whether it fits and can start, as it is or with the plan in `changes`.
    runs: bool,
    /// Why it cannot start there.
    refusal: Option<String>,
    changes: JsonObject,
    estimate: Figures,
    equal_cost_price: Option<f64>,
}

impl GpuTypes {
    pub fn of(run: &Resolved) -> Self {
        let row = |row: &OnGpu| GpuRow {
            gpu: row.proposal.candidate.scenario.gpu.name.clone(),
            runs: row.runs(),
            refusal: if let Standing::Refused(fault) = &row.standing { Some(fault.to_string()) } else { None },
            changes: JsonObject(row.proposal.effect.clone()),
            estimate: Figures::of(&row.proposal.candidate),
            equal_cost_price: row.equal_price.filter(|_| row.runs()),
        };
        Self {
            gpus: run.on_each_gpu().iter().map(row).collect(),
            notes: run.gathered.caveats(),
            files: FilesRead::of(run),
        }
    }
}
