//! Results for programs. A key, once released, keeps its name and meaning.

use super::{VERSION, evidence};
use crate::audit::{Audit, SCOPE};
use crate::cost::{Mix, Share};
use crate::json::Json;
use crate::plan::{self, Alternative, Candidate};
use crate::problem::Problem;
use crate::quantity::Unit;
use crate::scenario::{Mode, Reading};

fn problem(problem: &Problem) -> Json {
    let field = (!problem.field.is_empty()).then_some(problem.field.as_str());
    let mut json =
        Json::object([("code", problem.code.into()), ("field", field.into()), ("message", problem.located().into())]);
    if let Some((line, column)) = problem.position {
        json.set("line", (line as u32).into());
        json.set("column", (column as u32).into());
    }
    json
}

pub fn refusal(problems: &[Problem]) -> Json {
    Json::object([("status", "invalid".into()), ("issues", Json::array(problems.iter().map(problem)))])
}

pub fn audit(audit: &Audit) -> Json {
    let check = |check: &crate::audit::Check| {
        let formula = (!check.formula.is_empty()).then_some(check.formula.as_str());
        let (outcome, detail) = (check.outcome.name(), check.detail.as_str());
        Json::object([
            ("code", check.code.into()),
            ("outcome", outcome.into()),
            ("formula", formula.into()),
            ("detail", detail.into()),
        ])
    };
    let derived = audit.derived.iter().map(|row| (row.field.key, Json::Number(row.derived.clone())));
    Json::object([
        ("status", audit.status().name().into()),
        ("flop_tax", audit.tax_text(15).map(Json::Number).into()),
        ("population", audit.record.population.clone().into()),
        ("observedAt", audit.record.observed_at.clone().into()),
        ("basis", audit.record.basis.into()),
        ("scope", SCOPE.into()),
        ("issues", Json::array(audit.findings().map(problem))),
        ("notes", Json::array(audit.notes())),
        ("checks", Json::array(audit.checks.iter().map(check))),
        ("derived", audit.comparison.as_ref().map(|_| Json::object(derived)).into()),
        ("version", VERSION.into()),
    ])
}

fn mix(mix: &Mix) -> Json {
    Json::object(Share::ALL.map(|share| (share.names().0, Json::whole(mix[share]))))
}

fn milliseconds(seconds: Option<f64>) -> Json {
    seconds.map(|seconds| Json::rounded(1000.0 * seconds, 4)).into()
}

fn figures(candidate: &Candidate) -> Json {
    let (scenario, estimate) = (&candidate.scenario, candidate.estimate());
    let memory = estimate.memory();
    let wholes = |pairs: &[(&str, f64)]| Json::object(pairs.iter().map(|&(key, value)| (key, Json::whole(value))));
    let mut bytes = wholes(&[
        ("held_bytes", memory.held),
        ("peak_bytes", estimate.peak()),
        (
            "peak_with_workspace_bytes",
            crate::cost::peak_with_workspace(scenario, estimate.peak()).unwrap_or(estimate.peak()),
        ),
        ("layer_activation_bytes", memory.layers_held),
        ("kv_cache_bytes", memory.kv_cache),
        ("saved_bytes", candidate.comparison.saving()),
        ("capacity_bytes", estimate.capacity),
        ("reserve_bytes", estimate.capacity - estimate.budget),
        ("headroom_bytes", estimate.headroom()),
        ("rebuilt_bytes", estimate.rebuilt),
        ("offloaded_bytes", estimate.offloaded),
    ]);
    bytes.set("peak_moment", memory.moment.described().into());
    bytes.set("peak_parts", mix(&memory.peak));
    bytes.set("stage_peak_bytes", Json::array(estimate.stages.iter().map(|stage| Json::whole(stage.peak.total()))));
    let forward = estimate.forward;
    let mut flops = wholes(&[
        ("forward", forward.total()),
        ("recompute", estimate.recompute.total()),
        ("backward", estimate.backward),
    ]);
    flops.set(
        "forward_parts",
        wholes(&[("attention", forward.projections + forward.core), ("mlp", forward.mlp), ("head", forward.head)]),
    );
    flops.set("convention", scenario.counting.name().into());
    let time = match scenario.mode {
        Mode::Training => Json::object([("step_ms", milliseconds(estimate.seconds()))]),
        Mode::Prefill => Json::object([
            ("first_token_ms", milliseconds(estimate.seconds())),
            ("per_token_ms", milliseconds(estimate.serving.seconds_per_token)),
            ("resume_ms", milliseconds(estimate.serving.resume_seconds)),
        ]),
    };
    Json::object([
        ("basis", "estimated".into()),
        ("parameters", Json::whole(estimate.weights.parameters)),
        ("active_parameters", Json::whole(estimate.weights.active_parameters)),
        ("flop_tax", Json::rounded(estimate.tax(), 12)),
        ("extra_step_flops_percent", Json::rounded(estimate.extra_step_flops(), 12)),
        ("fits", estimate.fits().into()),
        ("fit", estimate.fit().name().into()),
        ("memory", bytes),
        ("flops", flops),
        ("rough_time", time),
    ])
}

fn with_remarks(mut json: Json, reading: &Reading, current: &Candidate) -> Json {
    json.set("warnings", Json::array(reading.warnings.clone()));
    json.set("notes", Json::array(reading.notes.clone()));
    json.set("advice", Json::array(plan::advice(current, Unit::Gib)));
    json.set("evidence", Json::array(evidence(&reading.scenario)));
    json
}

pub fn estimate(reading: &Reading) -> Json {
    let current = Candidate::of(reading.scenario.clone());
    let mut json = with_remarks(figures(&current), reading, &current);
    if reading.scenario.mode == Mode::Prefill {
        let estimate = current.estimate();
        json.set("longest_prompt_tokens", plan::longest_context(&reading.scenario, estimate.headroom()).into());
        json.set("prompts_at_once", Json::whole(plan::prompts_at_once(&reading.scenario, estimate)));
        json.set("eviction_freed_bytes", Json::whole(estimate.serving.freed));
    }
    json.set("scenario", reading.scenario.to_json());
    json
}

pub fn plan(reading: &Reading) -> Json {
    let scenario = &reading.scenario;
    let rows = |key: &str, alternatives: Vec<Alternative>| {
        Json::array(alternatives.into_iter().map(|row| {
            let mut json = Json::Object(
                [Json::object([(key, row.label.into())]).members(), figures(&row.candidate).members()].concat(),
            );
            json.set("longest_context_tokens", row.longest_context.into());
            json
        }))
    };
    let chosen = |candidate: &Candidate| {
        Json::object([("scenario", candidate.scenario.to_json()), ("estimate", figures(candidate))])
    };
    let best = plan::best(scenario);
    let remedies = if best.is_none() { plan::remedies(scenario) } else { Vec::new() };
    let remedy = |remedy: plan::Remedy| {
        Json::object([
            ("label", remedy.label.into()),
            ("changes", Json::object(remedy.scenario.changes_from(scenario))),
        ])
    };
    let mut json = Json::object([
        ("policies", rows("policy", plan::policies(scenario))),
        ("best", best.as_ref().map(chosen).into()),
        ("suggestions", Json::array(remedies.into_iter().map(remedy))),
    ]);
    if scenario.mode == Mode::Prefill {
        json.set("levers", rows("lever", plan::levers(scenario)));
    }
    with_remarks(json, reading, &Candidate::of(scenario.clone()))
}
