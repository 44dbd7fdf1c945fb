//! A run in a few sentences, which the headline, the command and the report share.

use super::{Tone, time_or_unknown};
use crate::api::{Longest, Proposal, Resolved};
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, duration, job_tokens, percent, price, roughly, several, short_tokens};
use crate::estimator::cost::Fit;
use crate::estimator::plan::Candidate;
use crate::estimator::scenario::{Loss, Mode, Policy, Scenario, Stack, default_max_num_seqs};

/// Why no plan is offered for a run that took more than its estimate.
pub const NO_ROOM_TO_SPEND: &str =
    "The measured run took more than these settings should, so we offer nothing that takes more memory.";

/// In place of the verdict that it fits, for a run whose error or measurement says otherwise.
pub fn overruled(run: &Resolved) -> Option<&'static str> {
    let failed = run.run.has_failed().then_some("It failed, though by our estimate it");
    failed.or_else(|| run.is_too_large_as_measured().then_some("Too large as measured. As stated, it"))
}

/// The words before the peak.
pub fn verdict(fit: Fit) -> (&'static str, Tone) {
    match fit {
        Fit::Fits => ("Fits:", Tone::Good),
        Fit::Tight => ("Fits, but only just:", Tone::Caution),
        Fit::DoesNotFit => ("Does not fit:", Tone::Bad),
        Fit::Unknown => ("Unknown:", Tone::Caution),
    }
}

/// `needs 40.2 of 73.3 GiB per GPU`, in parts. The second is the peak, and the last is empty on one GPU.
pub fn need(candidate: &Candidate, unit: Unit) -> [String; 4] {
    let estimate = candidate.estimate();
    let [peak, usable] = unit.numbers_apart([estimate.peak_bytes(), estimate.usable_bytes().max(0.0)]);
    let needs = if estimate.not_counted.is_some() { "needs at least " } else { "needs " };
    let each = if candidate.scenario.world_size() > 1.0 { " per GPU" } else { "" };
    [needs.into(), peak, format!(" of {usable} {}", unit.name()), each.into()]
}

pub fn verdict_and_need(candidate: &Candidate, unit: Unit) -> String {
    format!("{} {}", verdict(candidate.estimate().fit()).0, need(candidate, unit).concat())
}

pub fn not_counted(scenario: &Scenario) -> Option<String> {
    Some(format!("Not counted: {}.", scenario.not_counted.as_deref()?))
}

/// What the FLOP tax means for a step. None where times are unknown.
pub fn slowdown(candidate: &Candidate) -> Option<String> {
    Some(match candidate.tradeoff.time_tax_percent()? {
        ..0.5 => "a step takes no longer".into(),
        tax => format!("a step takes {tax:.0} % longer"),
    })
}

/// What recomputation gives and takes in training.
pub fn trade(candidate: &Candidate, unit: Unit) -> String {
    let (scenario, estimate) = (&candidate.scenario, candidate.estimate());
    if scenario.policies().iter().all(|&policy| policy == Policy::None) {
        let kept = unit.bytes(estimate.memory().layer_bytes);
        return format!("Gradient checkpointing is off, so the layers keep {kept} of activations and repeat no work.");
    }
    let cost = match estimate.tax_percent() {
        ..0.005 => "No matrix product runs twice for that.",
        _ => "The price is the FLOP tax: forward work that runs twice.",
    };
    format!("{}. {cost}", saving(candidate, unit))
}

fn saving(candidate: &Candidate, unit: Unit) -> String {
    let saved = unit.bytes(candidate.tradeoff.saved_bytes());
    match candidate.scenario.loss {
        Loss::Plain => format!("Gradient checkpointing saves {saved}"),
        loss => format!("Gradient checkpointing and the {loss} loss save {saved}"),
    }
}

/// `most` is the run's `most_users`.
pub fn serves(run: &Resolved, most: f64) -> String {
    let (scenario, asked) = (&run.scenario, run.users());
    if most == 0.0 {
        return "Serves no user at this length".into();
    }
    let cap = scenario.max_num_seqs.unwrap_or_else(|| default_max_num_seqs(&scenario.gpu)) * scenario.data_parallel;
    let remark = match () {
        () if most < asked => format!(", not {}", count(asked)),
        () if scenario.stack == Stack::Vllm && cap < most => {
            format!(", if its scheduler's cap of {} is raised", count(cap))
        }
        () => String::new(),
    };
    format!("Serves {} at this length{remark}", several(most as usize, "user"))
}

/// The model's own limit, if the longest context is past it.
pub fn model_limit(scenario: &Scenario, longest: Option<Longest>) -> Option<String> {
    let limit =
        scenario.model.architecture.max_length.filter(|&limit| longest.is_some_and(|own| own.tokens > limit))?;
    Some(format!("the model stops at {}", short_tokens(limit)))
}

pub fn longest(longest: Option<Longest>) -> String {
    longest.map_or("nothing fits".into(), |longest| short_tokens(longest.round_tokens))
}

/// Why the run takes so much more than `padded`, which has a few more tokens.
pub fn uneven_length(run: &Resolved, padded: &Proposal, unit: Unit) -> String {
    let (now, then) = (&run.scenario, &padded.candidate);
    format!(
        "{} tokens do not divide evenly between the GPUs, so each must hold more of a sample. Padded to {} tokens, the run \
         needs {}.",
        count(now.sequence_length),
        count(then.scenario.sequence_length),
        unit.bytes(then.estimate().peak_bytes())
    )
}

pub fn speed(candidate: &Candidate) -> String {
    let seconds = candidate.estimate().seconds();
    match (candidate.scenario.mode, candidate.throughput()) {
        (_, None) => "The speed is unknown without the GPU's rate and bandwidth.".into(),
        (Mode::Training, Some(speed)) => format!(
            "A step takes roughly {}, which is {} tokens a second.",
            time_or_unknown(seconds),
            roughly(speed.tokens_per_second)
        ),
        (Mode::Prefill, Some(_)) => format!(
            "The first token comes after roughly {}, and then each user gets {} tokens a second.",
            time_or_unknown(seconds),
            candidate.decoded_tokens_per_second().map_or("an unknown number of".into(), roughly)
        ),
    }
}

/// The time and the cost of the whole job, or else of a billion tokens. None in prefill, and where times are unknown.
pub fn cost(candidate: &Candidate) -> Option<String> {
    let scenario = Some(&candidate.scenario).filter(|scenario| scenario.mode == Mode::Training)?;
    let tokens = scenario.training_tokens.unwrap_or(1e9);
    let gpu_hours = candidate.throughput()?.gpu_hours_per_billion_tokens * tokens / 1e9;
    let time = duration(3600.0 * gpu_hours / scenario.world_size());
    let cost = scenario.price_per_gpu_hour.map_or(String::new(), |each| {
        format!(", and cost {} at {} a GPU-hour", roughly(each * gpu_hours), price(each))
    });
    let deadline = candidate.meets_deadline().zip(scenario.deadline_hours()).map_or(String::new(), |(meets, hours)| {
        format!(" That {} the deadline of {}.", if meets { "meets" } else { "misses" }, duration(3600.0 * hours))
    });
    Some(format!(
        "{} tokens take roughly {time} ({} GPU-hours){cost}.{deadline}",
        job_tokens(tokens),
        roughly(gpu_hours)
    ))
}

pub fn tax(candidate: &Candidate, unit: Unit) -> String {
    let slowdown = slowdown(candidate).map_or(String::new(), |slowdown| format!(", and {slowdown}"));
    format!(
        "FLOP tax: {} of the forward pass. {}{slowdown}.",
        percent(candidate.estimate().tax_percent()),
        saving(candidate, unit)
    )
}
