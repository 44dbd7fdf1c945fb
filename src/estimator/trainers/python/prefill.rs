//! Reads a prompt in chunks.

use super::loader;
use crate::common::quantity::print::count;
use crate::estimator::scenario::{Logits, Scenario};
use crate::estimator::trainers::run::StartedRun;
use crate::estimator::trainers::text::Text;

pub fn restrict(run: &mut StartedRun) {
    run.lacks("an fp8 cache", |s| s.kv_dtype = None);
    run.lacks("eviction, which is a server's work", |s| s.evicted_fraction = 0.0);
    run.lacks("context parallel in prefill", |s| s.context_parallel = 1.0);
    run.lacks_if(|s| s.expert_parallel > 1.0, "expert parallel in prefill", |s| s.expert_parallel = 1.0);
    run.lacks("data parallel, which is more copies of this script", |s| s.data_parallel = 1.0);
    run.has_precision(run.scenario.precision.plain());
}

pub fn write(scenario: &Scenario, out: &mut Text) {
    let layout = loader::distributed(&[("tp", scenario.tensor_parallel), ("pp", scenario.pipeline_parallel)], &[]);
    out.launch = loader::load(scenario, "model", false, &[layout.unwrap_or("device_map=\"auto\"".into())]);
    let (chunk, keep) =
        (scenario.chunk_tokens.unwrap_or(scenario.sequence_length), u8::from(scenario.logits == Logits::Last));
    out.line(&format!(
        "import torch

cache = None
with torch.no_grad():
    for chunk in input_ids.to(model.device).split({chunk}, dim=1):
        output = model(input_ids=chunk, cache=cache, use_cache=True, logits_to_keep={keep})
        cache = output.cache"
    ));
    let provided = format!("input_ids of {} × {} tokens", count(scenario.micro_batch), count(scenario.sequence_length));
    super::finish(scenario, &provided, out);
}
