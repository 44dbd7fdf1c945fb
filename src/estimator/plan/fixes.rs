//! The changes after which a run that has run out of memory fits, the least slowdown first.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::candidate::Candidate;
use super::faults::faults;
use super::layouts::{Space, fewest_gpus};
use super::levers::{LEVERS, Lever};
use super::remedies::remedies;
use super::search::{MARGIN_PERCENT, best, simplest};
use crate::common::quantity::print::count;
use crate::common::quantity::{GIB, Unit};
use crate::common::words::{capitalised, listed};
use crate::estimator::cost;
use crate::estimator::reading::Reading;
use crate::estimator::scenario::{Attention, KernelLibrary, Key, Minimise, Mode, Scenario, Trainer};

const SHOWN: usize = 5;

pub struct Fix {
    pub label: String,
    pub candidate: Candidate,
    /// In GPU time for a token, against the run as if it fitted. None where times are unknown.
    pub slowdown_percent: Option<f64>,
}

/// Each peaks at `budget` or less. They keep the task and the GPUs, unless no such change is enough.
pub fn fixes(reading: &Reading, budget: f64) -> Vec<Fix> {
    let own = &reading.scenario;
    let tight = own.changed(|s| {
        s.reserve_gib += (s.usable_bytes() - budget).max(0.0) / GIB;
        s.minimise = (s.mode == Mode::Training).then_some(Minimise::Time);
    });
    let known = faults(own);
    let hours = |run: &Candidate| run.throughput().map(|speed| speed.gpu_hours_per_billion_tokens);
    let own_hours = hours(&Candidate::of(own.clone()));
    let fix = |(mut steps, mut changed): (Vec<String>, Scenario)| {
        let mut reserve = own.reserve_gib;
        if changed.gpu != own.gpu {
            // Another GPU has its own reserve, and the plan must leave the same extra room on it.
            reserve = changed.gpu.default_reserve_gib();
            changed.reserve_gib = reserve + (tight.reserve_gib - own.reserve_gib);
        }
        let plan = planned(&changed).filter(|plan| faults(plan).iter().all(|fault| known.contains(fault)))?;
        steps.extend((plan != changed).then(|| described(&plan, &changed)));
        steps.extend((plan.sync_each_batch && !changed.sync_each_batch).then(|| "sync each batch".into()));
        let candidate = Candidate::of(plan.changed(|s| {
            (s.reserve_gib, s.minimise) = (reserve, own.minimise);
            (s.allow_offload, s.allow_fused_loss) = (own.allow_offload, own.allow_fused_loss);
        }));
        let slowdown_percent = hours(&candidate).zip(own_hours).map(|(new, old)| 100.0 * (new / old - 1.0));
        let gained = (candidate.estimate().usable_bytes - own.usable_bytes()).max(0.0);
        (candidate.scenario != *own && candidate.estimate().peak_bytes() <= budget + gained).then(|| Fix {
            label: capitalised(&listed(&steps, "and")),
            candidate,
            slowdown_percent,
        })
    };
    let mut found: Vec<Fix> = changes(&tight).into_iter().filter_map(fix).collect();
    if found.is_empty() && planned(&tight).is_none() {
        // A length or a number of GPUs is sought up to the very edge, so those that keep a margin come first.
        let roomy = tight.changed(|s| s.reserve_gib += s.gpu.vram_gib * MARGIN_PERCENT / 100.0);
        let fewest = fewest_gpus(&Space::freed(reading, &[]));
        let others = [&roomy, &tight].into_iter().flat_map(|run| remedies(run, fewest.clone()));
        found = others.filter_map(|remedy| fix((vec![remedy.described(Unit::Gib)], remedy.scenario))).collect();
    }
    let cost = |fix: &Fix| fix.slowdown_percent.unwrap_or(fix.candidate.estimate().tax_percent());
    smallest(found, own).into_iter().sorted_by_cached_key(|one| OrderedFloat(cost(one))).take(SHOWN).collect()
}

/// As something to do. The kernels that the run had `before` it need no second mention.
fn described(plan: &Scenario, before: &Scenario) -> String {
    let plan = plan.changed(|s| {
        if s.kernels == before.kernels {
            s.kernels = KernelLibrary::Torch;
        }
        if s.mlp_tiles == before.mlp_tiles {
            s.mlp_tiles = 1.0;
        }
    });
    match plan.mode {
        Mode::Training => plan.explain_plan().replacen("Recompute", "recompute", 1),
        Mode::Prefill => format!("use {}", plan.describe_plan()),
    }
}

/// As it is if that fits; or else with the best recomputation that settings give, or failing that, code.
fn planned(scenario: &Scenario) -> Option<Scenario> {
    match scenario.mode {
        _ if cost::estimate(scenario).fits() => Some(scenario.clone()),
        Mode::Training => simplest(scenario, Trainer::of(scenario)).or_else(|| best(scenario)),
        Mode::Prefill => best(scenario),
    }
}

/// No lever or one, with each micro-batch that keeps the step's size.
fn changes(scenario: &Scenario) -> Vec<(Vec<String>, Scenario)> {
    if scenario.mode == Mode::Prefill {
        let fused =
            (vec!["use the flash attention kernel".into()], scenario.changed(|s| s.attention = Attention::Flash));
        return [(Vec::new(), scenario.clone())]
            .into_iter()
            .chain((scenario.attention != Attention::Flash).then_some(fused))
            .collect();
    }
    let step = scenario.micro_batch * scenario.gradient_accumulation;
    let halves = std::iter::successors(Some(scenario.micro_batch), |size| (*size > 1.0).then(|| (size / 2.0).floor()));
    let levers = || [None].into_iter().chain(LEVERS.iter().map(Some));
    let change = |(size, lever): (f64, Option<&Lever>)| {
        let batched = scenario.changed(|s| (s.micro_batch, s.gradient_accumulation) = (size, step / size));
        let changed = lever.map_or(batched.clone(), |lever| batched.changed(lever.pull));
        let batch = (size < scenario.micro_batch)
            .then(|| format!("use a micro-batch of {} with accumulation {}", count(size), count(step / size)));
        let is_permission =
            (changed.allow_offload, changed.allow_fused_loss) != (batched.allow_offload, batched.allow_fused_loss);
        let steps = batch.into_iter().chain(lever.filter(|_| !is_permission).map(|lever| lever.label.into())).collect();
        (lever.is_none() || changed != batched).then_some((steps, changed))
    };
    halves
        .filter(|size| step % size == 0.0)
        .flat_map(|size| levers().map(move |lever| (size, lever)))
        .filter_map(change)
        .collect()
}

/// Without those that change all the keys of an earlier one, and so add nothing to it.
fn smallest(fixes: Vec<Fix>, own: &Scenario) -> Vec<Fix> {
    let keys =
        |fix: &Fix| -> Vec<Key> { fix.candidate.scenario.changes_from(own).into_iter().map(|(key, _)| key).collect() };
    let mut kept: Vec<Fix> = Vec::new();
    for fix in fixes.into_iter().sorted_by_cached_key(|fix| OrderedFloat(keys(fix).len() as f64)) {
        let own_keys = keys(&fix);
        if !kept.iter().any(|earlier| keys(earlier).iter().all(|key| own_keys.contains(key))) {
            kept.push(fix);
        }
    }
    kept
}
