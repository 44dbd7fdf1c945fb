//! The run on one type of GPU. The page asks for one after another, and shows each as it comes.

use serde::{Deserialize, Serialize};

use super::query::RunQuery;
use crate::api::Resolved;
use crate::common::quantity::Unit;
use crate::estimator::gpu::{self, Gpu};
use crate::estimator::scenario::Key;
use crate::frontend::report::hardware::GpuQuotes;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GpuRequest {
    query: RunQuery,
    /// None for the run's own.
    preset: Option<String>,
}

impl GpuRequest {
    /// They leave the prices out, so that typing one changes none of them.
    pub fn all(resolved: &Resolved) -> Vec<Self> {
        let run = resolved.run.without(Key::GpuPrices).without(Key::PricePerGpuHour);
        let query = RunQuery::about(&Resolved { run, ..resolved.clone() }, Unit::default(), None);
        let presets = resolved.gpus_to_compare().into_iter().skip(1).map(|gpu| Some(gpu.name));
        let mut requests: Vec<Self> =
            [None].into_iter().chain(presets).map(|preset| Self { query: query.clone(), preset }).collect();
        // A price also moves its GPU up in that list.
        requests
            .sort_by_key(|request| request.preset.as_ref().map(|own| gpu::presets().position(|gpu| gpu.name == *own)));
        requests
    }

    pub fn answer(&self) -> Option<GpuQuotes> {
        let run = self.query.resolved()?;
        let gpu = self.preset.as_deref().map_or(Some(run.scenario.gpu.clone()), Gpu::preset)?;
        Some(GpuQuotes::of(&run, &run.on_gpu(&gpu)))
    }
}
