//! What to change: the fixes for an error, the plans that fit, or the changes after which one does. Each comes with what
//! to type.

use serde::{Deserialize, Serialize};

use super::query::{RunQuery, is_over};
use crate::api::plan::Prospect;
use crate::api::{Offer, Patch, Proposal, Resolved};
use crate::common::quantity::print::{count, several};
use crate::common::words::{capitalised, listed};
use crate::estimator::diagnosis::Cause;
use crate::estimator::launch::Rewrite;
use crate::estimator::plan::Candidate;
use crate::estimator::plan::changes::steps_between;
use crate::estimator::scenario::Mode;
use crate::estimator::settings::Settings;
use crate::frontend::report::diagnosis::CANNOT_BE_FILED;
use crate::frontend::report::{self, Block, layouts, peak_mark, time_or_unknown};

/// A plan is shown only if it is this much faster, or takes this much less, than each that comes before it.
const LEAST_GAIN: f64 = 0.03;
const WRITTEN_AFRESH: &str = "Take from the text below only the lines that your files lack. Its other values, such as \
    the dataset, the epochs and LoRA's alpha, are ours and not yours.";

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Options {
    /// What the cards are, where they are not simply plans that fit.
    pub lead: Option<String>,
    /// The best first. One of them is the run as it is.
    pub cards: Vec<Card>,
    /// If the run fits as it is, what would go further.
    pub further: Option<String>,
    pub failure: Option<Failure>,
}

/// The run's out-of-memory error, explained.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// It names the tensor.
    pub sentence: String,
    /// The cause and its cure, where it is not that the run is too large.
    pub other_cause: Option<String>,
    pub findings: Vec<Block>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Card {
    /// What to do.
    pub title: String,
    /// What the run then needs, and how fast it is.
    pub facts: String,
    pub over_limit: bool,
    /// Empty for the run as it is.
    pub patch: Patch,
    pub typed: Typed,
}

/// What to type for a card.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Typed {
    /// The change to the user's files.
    Files(Rewrite),
    /// Our own text for the trainer, and its lines that differ from the text of the run as it is.
    Text { lines: String, whole: Vec<Block> },
}

/// The run that the cards are alternatives to.
struct Current<'a> {
    run: &'a Resolved,
    query: &'a RunQuery,
    candidate: Candidate,
    settings: Settings,
}

pub fn answer(query: &RunQuery) -> Option<Options> {
    let run = &query.resolved()?;
    let current = Current { run, query, candidate: run.candidate(), settings: Settings::of(&run.scenario, None) };
    let (failure, fixes) = current.failure().unzip();
    let fits = current.candidate.estimate().has_room();
    let (lead, cards) = match fixes.filter(|fixes| !fixes.is_empty()) {
        Some(fixes) if failure.as_ref().is_some_and(|failure| failure.other_cause.is_some()) => {
            (Some("Try what is said above first. Failing that, each of these takes less memory.".into()), fixes)
        }
        Some(fixes) => (None, fixes),
        // The run did fail, so a plan that only our estimate finds to fit is no answer.
        None if failure.is_some() && run.run.has_failed() && fits => (None, Vec::new()),
        None => current.plans(),
    };
    let further = (fits && !run.run.has_failed()).then(|| report::run::further(run));
    Some(Options { lead, cards: current.among(cards), further, failure })
}

impl Current<'_> {
    /// It comes first if it fits and the files have yet to follow it, and otherwise last.
    fn among(&self, mut cards: Vec<Card>) -> Vec<Card> {
        if cards.iter().all(|card| !card.patch.is_empty()) {
            let proposal = self.run.proposal_of(Vec::new(), self.run);
            let own = self.card("The run as it is".into(), &proposal, self.run.rewrite(&self.run.scenario));
            let has_diff = matches!(&own.typed, Typed::Files(rewrite) if !rewrite.is_empty());
            cards.insert(if has_diff && self.candidate.estimate().has_room() { 0 } else { cards.len() }, own);
        }
        cards
    }

    /// Explains the run's error. The fixes come too while the run is the one that failed, or is one of the fixes.
    fn failure(&self) -> Option<(Failure, Vec<Card>)> {
        let (run, unit) = (self.run, self.query.unit);
        run.run.error()?;
        let diagnosed = run.run.as_it_failed().diagnosed().ok()?;
        let diagnosis = &diagnosed.diagnosis;
        let mut findings = report::diagnosis::findings(diagnosis, unit);
        findings.extend(diagnosed.on_assumed_gpu().map(Block::Paragraph));
        let is_elsewhere = matches!(
            diagnosis.cause,
            Cause::Fragmentation
                | Cause::AnotherProcess
                | Cause::ProcessCap
                | Cause::HostMemory
                | Cause::NoRoomBesideCache
        );
        let other_cause = [is_elsewhere.then(|| diagnosis.cause_in_words(unit)), diagnosis.flags_in_words()];
        let other_cause = other_cause.into_iter().flatten().reduce(|one, other| one + " " + &other);
        let failed = diagnosis.run.as_ref().unwrap_or(&self.candidate);
        let fix = |Offer { suggestion, proposal, rewrite }| Card {
            facts: self.facts(&proposal, failed, rewrite.is_some()),
            ..self.card(suggestion.described(unit), &proposal, rewrite)
        };
        let mut fixes: Vec<Card> = diagnosed.offers(run).into_iter().map(fix).collect();
        if !run.run.has_failed() && fixes.iter().all(|fix| !fix.patch.is_empty()) {
            fixes.clear();
        }
        Some((Failure { sentence: report::diagnosis::what_failed(diagnosis), other_cause, findings }, fixes))
    }

    fn plans(&self) -> (Option<String>, Vec<Card>) {
        let (run, unit) = (self.run, self.query.unit);
        let with_rewrite =
            |title, proposal: &Proposal| self.card(title, proposal, run.rewrite(&proposal.candidate.scenario));
        let padded = run.padded().filter(|padded| padded.candidate.estimate().has_room()).map(|padded| {
            with_rewrite(format!("Pad to {} tokens", count(padded.candidate.scenario.sequence_length)), &padded)
        });
        let (lead, cards): (_, Vec<Card>) = match run.plans(None, 1).prospect {
            Prospect::Fits { picks, .. } => {
                let estimate = self.candidate.estimate();
                let will_do = estimate.has_room() && !estimate.is_late();
                let mut shown: Vec<&Candidate> = Vec::from_iter(will_do.then_some(&self.candidate));
                let mut cards = Vec::new();
                for proposal in picks.iter().map(|pick| &pick.proposal) {
                    if shown.iter().all(|earlier| gains(&proposal.candidate, earlier)) {
                        shown.push(&proposal.candidate);
                        cards.push(with_rewrite(self.steps_to(&proposal.candidate), proposal));
                    }
                }
                (None, cards)
            }
            Prospect::NothingFits { leanest, late, offers } => {
                let obstacle = match late.map(|fastest| time_or_unknown(fastest.estimate().seconds())) {
                    Some(least) => format!("No plan meets the latency budget: the fastest still takes {least}."),
                    None if run.scenario.mode == Mode::Prefill => "Chunks and a smaller cache are not enough.".into(),
                    None => format!(
                        "Recomputation is not enough: with all of it the run still needs {}.",
                        unit.bytes(leanest.estimate().peak_bytes())
                    ),
                };
                let advice = match offers[..] {
                    [] => "Try more GPUs together with a shorter context.",
                    _ => "Pick one of these changes.",
                };
                let change = |offer: Offer| self.card(offer.suggestion.described(unit), &offer.proposal, offer.rewrite);
                (Some(format!("{obstacle} {advice}")), offers.into_iter().map(change).collect())
            }
        };
        (lead, padded.into_iter().chain(cards).collect())
    }

    fn steps_to(&self, Candidate { scenario: plan, .. }: &Candidate) -> String {
        let now = &self.run.scenario;
        let layout = layouts::if_other(plan, now).map(|_| format!("lay it out as {}", layouts::name(plan)));
        let steps: Vec<String> = steps_between(now, plan).into_iter().chain(layout).collect();
        if steps.is_empty() { plan.explain_plan() } else { capitalised(&listed(&steps, "and")) }
    }

    fn card(&self, title: String, proposal: &Proposal, rewrite: Option<Rewrite>) -> Card {
        let scenario = &proposal.candidate.scenario;
        let text = || {
            let settings = Settings::of(scenario, None);
            let lacking = self
                .run
                .run
                .has_trainers_file()
                .then(|| Block::Paragraph(format!("{CANNOT_BE_FILED} {WRITTEN_AFRESH}")));
            let whole =
                lacking.into_iter().chain(report::settings::what_to_type(&settings, scenario.trainer, self.query.unit));
            // The lines are of no use in another file, or where the text leaves something out.
            let is_plain = !self.run.run.has_trainers_file() && settings.run.missing.is_empty();
            let lines = if is_plain { report::settings::difference(&self.settings, &settings) } else { String::new() };
            Typed::Text { lines, whole: whole.collect() }
        };
        Card {
            title,
            facts: self.facts(proposal, &self.candidate, rewrite.is_some()),
            over_limit: is_over(self.query.limit, proposal.candidate.estimate()),
            patch: Patch::of(&proposal.keys),
            typed: rewrite.map_or_else(text, Typed::Files),
        }
    }

    fn facts(&self, Proposal { keys, candidate, .. }: &Proposal, before: &Candidate, is_filed: bool) -> String {
        let (scenario, estimate) = (&candidate.scenario, candidate.estimate());
        let mark = if estimate.has_room() { peak_mark(estimate) } else { " (does not fit)" };
        let mut facts = vec![format!("{}{mark}", self.query.unit.bytes(estimate.peak_bytes()))];
        match scenario.mode {
            Mode::Training if *scenario == before.scenario => {}
            Mode::Training => facts.extend(against(candidate, before)),
            Mode::Prefill => {
                let most = self.run.after(keys).and_then(|after| after.most_users());
                facts.extend(most.map(|most| format!("up to {}", several(most as usize, "user"))));
                facts.push(format!("first token after {}", time_or_unknown(estimate.seconds())));
            }
        }
        facts.extend((candidate.needs_code() && !is_filed).then(|| "needs code".into()));
        facts.join(" · ")
    }
}

fn gains(plan: &Candidate, other: &Candidate) -> bool {
    let [own, others] = [plan, other].map(Candidate::estimate);
    let is_faster = match plan.pace().zip(other.pace()) {
        Some((pace, other)) => pace >= (1.0 + LEAST_GAIN) * other,
        None => own.tax_percent() <= others.tax_percent() - 100.0 * LEAST_GAIN,
    };
    let is_safer = own.fit() != others.fit() && own.headroom_bytes() > others.headroom_bytes();
    is_faster || is_safer || own.peak_bytes() <= (1.0 - LEAST_GAIN) * others.peak_bytes()
}

/// Its speed against that of `before`, as if that fitted. On other GPUs, it is the GPU time of a token.
fn against(after: &Candidate, before: &Candidate) -> Option<String> {
    let [now, earlier] = [after, before].map(|run| run.throughput().map(|speed| speed.gpu_hours_per_billion_tokens));
    let (ratio, is_on_same) = (now? / earlier?, after.scenario.describe_gpus() == before.scenario.describe_gpus());
    Some(match (100.0 * (ratio - 1.0), is_on_same) {
        (-3.0..3.0, true) => "same speed".into(),
        (-3.0..3.0, false) => "same GPU-hours".into(),
        (more @ 0.0.., true) => format!("takes {} % longer", count(more)),
        (more @ 0.0.., false) => format!("{} % more GPU-hours", count(more)),
        (_, true) => format!("{} % faster", count(100.0 * (1.0 / ratio - 1.0))),
        (less, false) => format!("{} % fewer GPU-hours", count(-less)),
    })
}
