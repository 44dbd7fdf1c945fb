//! The result of `plan`.

use serde::Serialize;

use super::estimate::{Figures, Remarks};
use super::files::{FilesRead, JsonObject};
use crate::api::tables::Alternative;
use crate::api::{Offer, Resolved};
use crate::common::quantity::Unit;
use crate::estimator::plan::changes::Change;
use crate::estimator::plan::layouts::{SHOWN, Setback};
use crate::estimator::scenario::{Policy, Scenario, Trainer};

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
#[cfg_attr(test, ts(rename = "PlanResult"))]
pub struct Plan {
    /// The scenario with each policy on every layer. With `gpus`, each is in the layout that is chosen for it.
    pub policies: Vec<PolicyRow>,
    /// Likewise with a policy that only one trainer has.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(type = "Array<Omit<PolicyRow, \"policy\"> & { policy: string }>", optional))]
    pub trainer_policies: Option<Vec<PolicyRow>>,
    /// The fastest or cheapest setting that fits, and in prefill meets the latency budget, if any does.
    pub best: Option<Best>,
    /// Up to three plans that fit: the simplest, the one with the least tax or the fastest, and the roomiest.
    pub plans: Vec<Pick>,
    /// When nothing fits: changes after which something does.
    pub suggestions: Vec<Suggestion>,
    /// When nothing fits: the fewest GPUs on which some layout does, if that is at most 4,096.
    pub fewest_gpus: Option<f64>,
    /// With `gpus`: the best few layouts on so many, each with its best recomputation. `best` is in the first.
    pub layouts: Vec<LayoutRow>,
    /// In prefill.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub levers: Option<Vec<LeverRow>>,
    /// On the best plan, or on the scenario as it was given if nothing fits.
    #[serde(flatten)]
    pub remarks: Remarks,
    /// With a trainer's files: the change to them for `best`, or null if they cannot say it. Each of `plans` has its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(type = "string | null", optional))]
    pub diff: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub files: Option<FilesRead>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct PolicyRow {
    pub policy: Policy,
    #[serde(flatten)]
    pub figures: Figures,
    pub longest_context_tokens: Option<f64>,
    /// This policy is known to fail here, or the trainer has no setting for it, so no plan uses it.
    pub refused: bool,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct LeverRow {
    pub lever: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub longest_context_tokens: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Best {
    pub scenario: JsonObject,
    pub estimate: Figures,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
#[cfg_attr(test, ts(rename = "PlanPick"))]
pub struct Pick {
    /// What it is best at: `simplest`, `least-tax`, `fastest` or `most-headroom`. Later releases may add more.
    pub merits: Vec<&'static str>,
    /// To the scenario as it was given. Null removes a key.
    pub changes: JsonObject,
    pub estimate: Figures,
    /// Of the trainer's files. Null without any, or where they cannot say it.
    pub diff: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Suggestion {
    pub label: String,
    /// With the recomputation that the run then needs. Null removes a key.
    pub changes: JsonObject,
    pub estimate: Figures,
    /// Of the trainer's files. Null without any, or where they cannot say it.
    pub diff: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct LayoutRow {
    pub label: String,
    /// To the scenario as it was given, with every size that it left open. Null removes a key.
    pub changes: JsonObject,
    pub estimate: Figures,
    /// What costs it the most time against the first: `recomputation`, or a key of `speed.parts_ms`.
    pub loses_to: Option<&'static str>,
}

impl Plan {
    /// `chosen` is the trainer to write for, if that is not the run's own.
    pub(crate) fn of(run: &Resolved, chosen: Option<Trainer>) -> Self {
        let plans = run.plans(chosen, SHOWN);
        let diff = |plan: &Scenario| Some(run.rewrite(plan).filter(|_| chosen.is_none())?.diff);
        let picks = plans.picks().iter().map(|pick| Pick {
            merits: pick.merits.iter().map(|merit| merit.name()).collect(),
            changes: JsonObject(pick.proposal.effect.clone()),
            estimate: Figures::of(&pick.proposal.candidate),
            diff: diff(&pick.proposal.candidate.scenario),
        });
        let layouts = plans.layouts.iter().map(|ranked| LayoutRow {
            label: ranked.plan.scenario.describe_layout(),
            changes: JsonObject(run.keys_with_layout(&ranked.plan.scenario)),
            estimate: Figures::of(&ranked.plan),
            loses_to: ranked.setback.map(Setback::name),
        });
        let fewest = plans.offers().iter().find(|offer| offer.suggestion.has_fewest_gpus);
        let (own, policies): (Vec<_>, _) = run
            .with_each_policy()
            .iter()
            .map(PolicyRow::of)
            .partition(|row| row.policy == Policy::KeepAlternateMatmuls);
        let levers: Vec<LeverRow> = run.with_each_serving_change().iter().map(LeverRow::of).collect();
        let files = FilesRead::of(run);
        Self {
            policies,
            trainer_policies: (!own.is_empty()).then_some(own),
            best: plans.best().map(|best| Best {
                scenario: JsonObject(best.scenario().to_json()),
                estimate: Figures::of(&best.candidate),
            }),
            plans: picks.collect(),
            suggestions: plans.offers().iter().map(Suggestion::of).collect(),
            fewest_gpus: fewest.map(|offer| offer.suggestion.plan.world_size()),
            layouts: layouts.collect(),
            levers: (!levers.is_empty()).then_some(levers),
            remarks: plans.best().map_or_else(|| Remarks::of(run, &run.assessment()), |best| Remarks::of(run, best)),
            diff: files.is_some().then(|| diff(plans.best()?.scenario())),
            files,
        }
    }
}

impl PolicyRow {
    fn of(row: &Alternative<Policy>) -> Self {
        let figures = Figures::of(&row.proposal.candidate);
        let longest_context_tokens = row.longest.map(|longest| longest.tokens);
        Self { policy: row.label, figures, longest_context_tokens, refused: row.refused }
    }
}

impl LeverRow {
    fn of(Alternative { label, proposal, longest, .. }: &Alternative<Change>) -> Self {
        let lever = label.described(&proposal.candidate.scenario);
        Self {
            lever,
            figures: Figures::of(&proposal.candidate),
            longest_context_tokens: longest.map(|longest| longest.tokens),
        }
    }
}

impl Suggestion {
    fn of(Offer { suggestion, proposal, rewrite }: &Offer) -> Self {
        Self {
            label: suggestion.described(Unit::Gib),
            changes: JsonObject(proposal.effect.clone()),
            estimate: Figures::of(&proposal.candidate),
            diff: rewrite.as_ref().map(|rewrite| rewrite.diff.clone()),
        }
    }
}
