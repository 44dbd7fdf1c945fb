//! The cheapest setting that fits.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::mixes;
use super::variants::variants;
use crate::estimator::cost::{self, Estimate, Pipeline, Step};
use crate::estimator::reading::is_refused;
use crate::estimator::scenario::{CacheType, Loss, Minimise, Mode, Policy, Scenario, Trainer};
use crate::estimator::trainers::StartedRun;

/// The shares of the margin that a plan may keep, in the order to try them.
pub const MARGINS: [f64; 3] = [1.0, 0.5, 0.0];

/// The peak that a plan may reach with that share. It depends on the layout, since NCCL's buffers do.
pub fn budget_with(scenario: &Scenario, margin: f64) -> f64 {
    margin * scenario.roomy_bytes() + (1.0 - margin) * scenario.usable_bytes()
}

fn budgets(scenario: &Scenario) -> Vec<f64> {
    MARGINS.into_iter().map(|margin| budget_with(scenario, margin)).dedup().collect()
}

/// Without the GPU's rates there is no time to minimise.
pub fn minimised(scenario: &Scenario) -> Minimise {
    if cost::rates(scenario).is_some() { scenario.minimise } else { Minimise::Flops }
}

/// In training the cheapest recomputation that fits; in prefill the fastest setting that fits and is in time.
pub fn best(scenario: &Scenario) -> Option<Scenario> {
    // An fp8 cache changes the model's results, so it is taken only if the user has it or nothing else fits.
    let last_resort = (scenario.mode == Mode::Prefill).then(|| with_fp8_cache(scenario));
    let within_any = |scenario: &Scenario| {
        budgets(scenario).into_iter().find_map(|budget| Some(kept_within(best_within(scenario, budget)?, budget)))
    };
    within_any(scenario).or_else(|| within_any(&last_resort?))
}

/// Plans are made for the best allocator. One keeps the native allocator only if that leaves it within its budget.
pub fn kept_within(plan: Scenario, budget: f64) -> Scenario {
    if plan.needs_replay() && !cost::estimate(&plan).is_within(budget) { plan.with_best_allocator() } else { plan }
}

/// What `search` finds when it may miss the latency budget.
pub fn unhurried(scenario: &Scenario, search: impl Fn(&Scenario) -> Option<Scenario>) -> Option<Scenario> {
    let plan = search(&scenario.changed(|s| s.latency_budget_ms = None))?;
    Some(plan.changed(|s| s.latency_budget_ms = scenario.latency_budget_ms))
}

/// The best with a peak of at most `budget`, and the cache as it is.
pub fn best_within(scenario: &Scenario, budget: f64) -> Option<Scenario> {
    match scenario.mode {
        Mode::Training if scenario.trainer.framework().takes_code => best_mix(scenario, budget),
        Mode::Training => best_setting(scenario, scenario.trainer, budget),
        Mode::Prefill => fastest_prefill(scenario, budget).filter(|plan| !slows_much(plan, scenario, budget)),
    }
}

/// The policies that `best` may give a layer, in any layout.
pub fn usable_policies(scenario: &Scenario) -> Vec<Policy> {
    let framework = scenario.trainer.framework();
    if framework.takes_code {
        return Policy::ALL.iter().copied().filter(|&policy| policy != Policy::KeepAlternateMatmuls).collect();
    }
    (framework.policy_settings)(scenario).into_iter().flatten().flatten().unique().collect::<Vec<_>>()
}

/// FLOPs or seconds decide, and the bytes that are moved break ties.
#[derive(Clone, Copy)]
struct Price {
    amount: f64,
    moved_bytes: f64,
}

impl Price {
    /// The same amount, added up in another order, can differ in its last digits.
    fn is_below(self, other: Self) -> bool {
        let is_same = (self.amount - other.amount).abs() <= 1e-13 * other.amount;
        if is_same { self.moved_bytes < other.moved_bytes } else { self.amount < other.amount }
    }
}

/// Keeps the cheapest of the plans that it is offered.
struct Cheapest {
    minimise: Minimise,
    budget: f64,
    found: Option<(Price, Scenario)>,
}

impl Cheapest {
    fn new(scenario: &Scenario, budget: f64) -> Self {
        Self { minimise: minimised(scenario), budget, found: None }
    }

    fn price(&self, estimate: &Estimate) -> Price {
        let amount = match self.minimise {
            Minimise::Flops => estimate.recompute.total(),
            Minimise::Time => estimate.seconds().unwrap_or(0.0),
        };
        Price { amount, moved_bytes: estimate.moved_bytes() }
    }

    fn has_room_for(&self, estimate: &Estimate) -> bool {
        estimate.peak_bytes() <= self.budget
    }

    fn offer(&mut self, variant: &Scenario, pipeline: &Pipeline, policies: &[Policy]) {
        let estimate = pipeline.estimate(policies);
        if self.has_room_for(&estimate) && self.is_beaten_by(self.price(&estimate)) {
            self.found = Some((self.price(&estimate), variant.with_policies(policies)));
        }
    }

    fn is_beaten_by(&self, price: Price) -> bool {
        self.found.as_ref().is_none_or(|(best, _)| price.is_below(*best))
    }

    /// What a stage's layers may add to `floor`, in the units of their prices, before the plan is of no use.
    fn spare(&self, variant: &Scenario, floor: Price) -> f64 {
        let Some((best, _)) = &self.found else { return f64::MAX };
        let spare = best.amount * (1.0 + 1e-9) - floor.amount;
        match self.minimise {
            // The layers' prices count the FLOPs of all the GPUs that share a micro-batch.
            Minimise::Flops => spare * variant.gpus_per_micro_batch(),
            // Even a stage that is not the slowest lengthens the bubble.
            Minimise::Time if variant.stages() > 1 => {
                1e9 * spare * variant.gradient_accumulation * variant.virtual_stages
            }
            Minimise::Time => 1e9 * spare,
        }
    }

    fn scenario(self) -> Option<Scenario> {
        self.found.map(|(_, scenario)| scenario)
    }
}

fn best_mix(scenario: &Scenario, budget: f64) -> Option<Scenario> {
    let mut cheapest = Cheapest::new(scenario, budget);
    for variant in variants(scenario) {
        let step = Step::new(&variant);
        let pipeline = Pipeline::new(&step);
        // The loss alone may already cost more than the best plan.
        let floor = cheapest.price(&pipeline.estimate(&vec![Policy::None; variant.layers().len()]));
        if !cheapest.is_beaten_by(floor) {
            continue;
        }
        if let Some(policies) = cheapest_mix(&variant, &pipeline, &cheapest, cheapest.spare(&variant, floor)) {
            cheapest.offer(&variant, &pipeline, &in_runs(&variant, &pipeline, &cheapest, policies));
        }
    }
    cheapest.scenario()
}

/// The stages do not affect each other's memory, so each is solved alone.
fn cheapest_mix(scenario: &Scenario, pipeline: &Pipeline, goal: &Cheapest, most_price: f64) -> Option<Vec<Policy>> {
    let mut policies = vec![Policy::None; scenario.layers().len()];
    let allowed = |layer: usize, policy: Policy| {
        policy != Policy::KeepAlternateMatmuls && !is_refused(scenario, &scenario.layers()[layer], policy)
    };
    for stage in &pipeline.stages {
        let found = mixes::cheapest(stage, allowed, goal.minimise, goal.budget, most_price)?;
        for (&layer, policy) in stage.layers.iter().zip(found) {
            policies[layer] = policy;
        }
    }
    Some(policies)
}

/// Makes a plan easier to read: among layers of one kind, the leanest policies go first, provided that it still fits.
fn in_runs(scenario: &Scenario, pipeline: &Pipeline, goal: &Cheapest, policies: Vec<Policy>) -> Vec<Policy> {
    let mut ordered = policies.clone();
    for stage in &pipeline.stages {
        for kind in 0..scenario.layers().kinds().len() {
            let layers: Vec<usize> =
                stage.layers.iter().copied().filter(|&layer| scenario.layers().kind_of(layer) == kind).collect();
            let leanest_first = layers
                .iter()
                .map(|&layer| policies[layer])
                .sorted_by_cached_key(|&policy| OrderedFloat(-f64::from(policy as u8)))
                .collect::<Vec<_>>();
            for (layer, policy) in layers.into_iter().zip(leanest_first) {
                ordered[layer] = policy;
            }
        }
    }
    let (before, after) = (pipeline.estimate(&policies), pipeline.estimate(&ordered));
    if goal.has_room_for(&after) && !goal.price(&before).is_below(goal.price(&after)) { ordered } else { policies }
}

/// The cheapest plan that `trainer` can run with settings alone, and no code.
pub fn simplest(scenario: &Scenario, trainer: Trainer) -> Option<Scenario> {
    budgets(scenario).into_iter().find_map(|budget| Some(kept_within(best_setting(scenario, trainer, budget)?, budget)))
}

fn best_setting(scenario: &Scenario, trainer: Trainer, budget: f64) -> Option<Scenario> {
    let (mut cheapest, framework) = (Cheapest::new(scenario, budget), trainer.framework());
    let has_settings = |variant: &&Scenario| {
        let run = StartedRun::of(&variant.with_policy(Policy::Full), trainer).scenario;
        framework.loss_settings.contains(&variant.loss) && (run.loss, run.offload) == (variant.loss, variant.offload)
    };
    for variant in variants(scenario).iter().filter(has_settings) {
        let step = Step::new(variant);
        let pipeline = Pipeline::new(&step);
        // Each list runs from the least recomputation to the most, so the first that fits is its best.
        for list in (framework.policy_settings)(variant) {
            if let Some(policies) = list.get(list.partition_point(|policies| pipeline.peak_bytes(policies) > budget)) {
                cheapest.offer(variant, &pipeline, policies);
            }
        }
    }
    cheapest.scenario()
}

fn with_fp8_cache(scenario: &Scenario) -> Scenario {
    scenario.changed(|s| s.kv_dtype = Some(CacheType::Fp8))
}

/// Tiny chunks can keep almost any margin, but take many times as long. A margin may cost at most a tenth more time.
fn slows_much(plan: &Scenario, scenario: &Scenario, budget: f64) -> bool {
    let seconds = |plan: &Scenario| cost::estimate(plan).seconds().unwrap_or(0.0);
    let usable = scenario.usable_bytes();
    budget < usable && fastest_prefill(scenario, usable).is_some_and(|fastest| seconds(plan) > 1.1 * seconds(&fastest))
}

fn fastest_prefill(scenario: &Scenario, budget: f64) -> Option<Scenario> {
    /// Times closer than this are the same to a roofline, and the earlier setting stays.
    const SAME_TIME: f64 = 0.995;
    let chunks = (0..=17).rev().map(|power| 2f64.powi(power));
    let chunks = chunks.filter(|&tokens| tokens < scenario.sequence_length * scenario.micro_batch);
    let settings =
        [scenario.clone(), scenario.unchunked()].into_iter().chain(chunks.map(|tokens| scenario.with_chunk(tokens)));
    let estimated = settings.map(|setting| (cost::estimate(&setting), setting));
    let fitting = estimated.filter(|(estimate, _)| estimate.slack_bytes(budget) >= 0.0 && !estimate.is_late());
    let timed = fitting.map(|(estimate, setting)| (estimate.seconds().unwrap_or(0.0), setting));
    timed.reduce(|best, next| if next.0 < best.0 * SAME_TIME { next } else { best }).map(|(_, setting)| setting)
}

/// Roughly the plan that needs the least memory, among those that the planner may choose.
pub fn leanest(scenario: &Scenario) -> Scenario {
    match scenario.mode {
        Mode::Training => {
            let mut all = variants(&scenario.with_best_allocator());
            // The last has offload and sync_each_batch if any has. Which loss is the leanest depends on the length.
            let last = all.last().cloned().unwrap_or_else(|| scenario.clone());
            all.retain(|one| (one.offload, one.sync_each_batch) == (last.offload, last.sync_each_batch));
            all.retain(|one| one.loss != Loss::Plain || last.loss == Loss::Plain);
            let recomputed = all.iter().map(|variant| variant.with_policy(Policy::Full));
            recomputed
                .into_iter()
                .sorted_by_cached_key(|variant| OrderedFloat(cost::estimate(variant).peak_bytes().floor()))
                .collect::<Vec<_>>()
                .swap_remove(0)
        }
        Mode::Prefill => with_fp8_cache(scenario).with_chunk(1.0),
    }
}

/// Smaller chunks than this are too slow to suggest.
pub const LEAST_CHUNK_TOKENS: f64 = 256.0;

/// The leanest setting that anyone would run.
pub fn roomiest(scenario: &Scenario) -> Scenario {
    match scenario.mode {
        Mode::Training => leanest(scenario),
        Mode::Prefill => leanest(scenario).with_chunk(LEAST_CHUNK_TOKENS),
    }
}

/// Whether a plan that anyone would run peaks at `budget` or less, and in prefill is in time.
pub fn has_plan_within(scenario: &Scenario, budget: f64) -> bool {
    let roomy = cost::estimate(&roomiest(scenario));
    roomy.slack_bytes(budget) >= 0.0 && (!roomy.is_late() || mildest_plan(scenario, budget).is_some())
}

/// The scenario as it is, if that will do; or else with the best recomputation that settings give, or the leanest.
pub fn mildest_plan(scenario: &Scenario, budget: f64) -> Option<Scenario> {
    let estimate = cost::estimate(scenario);
    let plan = match scenario.mode {
        _ if estimate.slack_bytes(budget) >= 0.0 && !estimate.is_late() => Some(scenario.clone()),
        Mode::Training => best_setting(scenario, Trainer::of(scenario), budget)
            .or_else(|| Some(roomiest(scenario)).filter(|plan| cost::estimate(plan).slack_bytes(budget) >= 0.0)),
        Mode::Prefill => {
            fastest_prefill(scenario, budget).or_else(|| fastest_prefill(&with_fp8_cache(scenario), budget))
        }
    };
    plan.map(|plan| kept_within(plan, budget))
}
