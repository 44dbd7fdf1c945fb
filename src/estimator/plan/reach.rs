//! How far a setting goes: the longest context, and how many prompts at once.

use crate::common::quantity::{GIB, MAX_TOKENS};
use crate::estimator::cost::{self, Estimate};
use crate::estimator::scenario::{MOST_IN_A_BATCH, Mode, Scenario};
use crate::estimator::trainers::length_step;

/// Each try lowers the peak by at least this share.
const LEAST_STEP: f64 = 0.002;

/// The length nearest to `length` that the run's layout and its trainer take.
pub fn nearest_accepted(scenario: &Scenario, length: f64) -> f64 {
    let step = length_step(scenario);
    (length / step).round().min((f64::from(MAX_TOKENS) / step).floor()).max(1.0) * step
}

/// The longest sequence that keeps the margin. `estimate` is the scenario's.
pub fn longest_context(scenario: &Scenario, estimate: &Estimate) -> Option<f64> {
    // Images of a known size must have room in it.
    let is_known =
        scenario.image_pixels.is_some() || scenario.vision().is_some_and(|vision| vision.pixels_per_token().is_none());
    let least = if is_known { scenario.image_tokens() } else { 0.0 };
    longest_within(scenario, estimate, scenario.roomy_bytes()).filter(|&length| length >= least)
}

/// The longest sequence that is within a planner's `budget`.
///
/// The native allocator's loss jumps about from length to length. So each try leaves room for the last one's loss, until a
/// length's own replay stays within the budget.
pub fn longest_within(scenario: &Scenario, estimate: &Estimate, budget: f64) -> Option<f64> {
    let mut most_peak = budget;
    loop {
        let length = longest(scenario, estimate.slack_bytes(most_peak), |estimate| estimate.slack_bytes(most_peak))?;
        let there = scenario.needs_replay().then(|| cost::estimate(&scenario.changed(|s| s.sequence_length = length)));
        let Some(there) = there.filter(|there| !there.is_within(budget)) else { return Some(length) };
        most_peak = there.peak_bytes() * (budget / there.budgeted_bytes() - LEAST_STEP);
    }
}

/// The longest prompt whose first token comes within the latency budget, whether or not it fits.
pub fn longest_within_latency(scenario: &Scenario, estimate: &Estimate) -> Option<f64> {
    let budget = estimate.budget_seconds?;
    longest(scenario, budget - estimate.seconds()?, |estimate| budget - estimate.seconds().unwrap_or(0.0))
}

/// The last length with `slack` of zero or more. Memory is piecewise linear or quadratic in the length, so secants
/// find it in a few estimates; a step that leaves the bracket, or too many steps, fall back on halving.
fn longest(scenario: &Scenario, slack_now: f64, slack: impl Fn(&Estimate) -> f64) -> Option<f64> {
    let unit = length_step(scenario);
    let mut probe = scenario.changed(|s| s.sequence_length = nearest_accepted(scenario, scenario.sequence_length));
    let slack_now =
        if probe.sequence_length == scenario.sequence_length { slack_now } else { slack(&cost::estimate(&probe)) };
    // Counted in units: the longest length known to fit, the shortest known not to fit, and the last one tried with its
    // slack.
    let (mut fits, mut fails) = (0.0, (f64::from(MAX_TOKENS) / unit).floor() + 1.0);
    let mut latest = (probe.sequence_length / unit, slack_now);
    let mut guess = if slack_now >= 0.0 { 2.0 * latest.0 } else { (latest.0 / 2.0).floor() };
    for step in 0.. {
        if latest.1 >= 0.0 {
            fits = latest.0;
        } else {
            fails = latest.0;
        }
        if fails - fits <= 1.0 {
            break;
        }
        let halfway = if fits == 0.0 { 1.0 } else { (fits * fails).sqrt().floor().max(fits + 1.0) };
        let units =
            if step < 12 && (fits..=fails).contains(&guess) { guess.clamp(fits + 1.0, fails - 1.0) } else { halfway };
        probe.sequence_length = units * unit;
        let now = (units, slack(&cost::estimate(&probe)));
        guess = (now.0 - now.1 * (now.0 - latest.0) / (now.1 - latest.1)).floor();
        latest = now;
    }
    (fits > 0.0).then_some(fits * unit)
}

/// How many such prompts have room for their caches, while they are read as the scenario says.
pub fn prompts_at_once(scenario: &Scenario, estimate: &Estimate) -> f64 {
    let each = estimate.memory().held_bytes / scenario.micro_batch;
    if let Some(gib) = scenario.kv_cache_gib {
        return if estimate.peak_bytes() <= scenario.usable_bytes() { (gib * GIB / each).floor() } else { 0.0 };
    }
    (scenario.micro_batch + (estimate.headroom_bytes() / each).floor()).max(0.0)
}

/// How many such prompts, sent at once, all get their first token within the latency budget, whether or not they fit.
pub fn prompts_in_time(scenario: &Scenario, estimate: &Estimate) -> Option<f64> {
    let budget = estimate.time.and(estimate.budget_seconds)?;
    Some(largest_batch_for(scenario, |estimate| estimate.seconds() <= Some(budget)))
}

/// In training, the largest micro-batch that keeps the margin. A server queues what it cannot hold, so it needs none.
pub fn largest_batch(scenario: &Scenario) -> f64 {
    largest_batch_for(scenario, |estimate| match scenario.mode {
        Mode::Training => estimate.is_within(scenario.roomy_bytes()),
        Mode::Prefill => estimate.has_room(),
    })
}

fn largest_batch_for(scenario: &Scenario, will_do: impl Fn(&Estimate) -> bool) -> f64 {
    let (mut does, mut fails): (f64, f64) = (0.0, f64::from(MOST_IN_A_BATCH) + 1.0);
    while fails - does > 1.0 {
        // It doubles until one fails, and then halves the gap.
        let size = (2.0 * does + 1.0).min(does.midpoint(fails).floor());
        let estimate = cost::estimate(&scenario.changed(|s| s.micro_batch = size));
        *(if will_do(&estimate) { &mut does } else { &mut fails }) = size;
    }
    does
}
