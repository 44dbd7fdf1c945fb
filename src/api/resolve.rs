//! From a run to the scenario that it stands for: with its defaults, its layout and its accumulation.

use serde::{Deserialize, Serialize};

use super::patch::Patch;
use super::run::Run;
use crate::common::problem::Problem;
use crate::estimator::diagnosis;
use crate::estimator::launch::Gathered;
use crate::estimator::plan::layouts::{self, PlannedLayout, Space, open_keys};
use crate::estimator::plan::{Assessment, Candidate};
use crate::estimator::reading::Reading;
use crate::estimator::scenario::{Given, Key, MOST_IN_A_BATCH, Mode, Scenario};

/// It stands in while a length is solved for. Any parallel size that people use divides it.
const ANY_LENGTH: u32 = 3 << 14;

/// What takes a search to derive. The page has a worker find it.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Found {
    /// The length that explains the run's error, where nothing else gives one.
    pub length: Option<f64>,
    /// The sizes that the run leaves open.
    layout: Patch,
}

#[derive(Debug, Clone)]
pub struct Resolved {
    pub run: Run,
    pub found: Found,
    pub gathered: Gathered,
    /// The run as it was given, before its open sizes are chosen.
    pub reading: Reading,
    /// The run with its layout and its accumulation decided.
    pub scenario: Scenario,
}

impl Run {
    pub(crate) fn resolve(&self) -> Result<Resolved, Vec<Problem>> {
        self.resolve_sharing(&PlannedLayout::default())
    }

    pub(super) fn resolve_sharing(&self, planned: &PlannedLayout) -> Result<Resolved, Vec<Problem>> {
        let gathered = self.gather();
        let length = self.lacks_only_length(&gathered).then(|| self.solved_length()).flatten();
        let gathered = if length.is_some() { self.with(Key::SequenceLength, length.into()).gather() } else { gathered };
        let reading = gathered.reading.as_ref().map_err(Clone::clone)?;
        let (open, mut layout) = (open_keys(reading), Patch::default());
        if !open.is_empty() {
            layout = sizes_of(&layouts::automatic(reading, planned).map_err(|problem| vec![problem])?, &open);
        }
        Ok(self.completed(gathered, Found { length, layout }).expect("the search's layout divides the run"))
    }

    /// Resolves the run with an earlier search's result. None if that layout does not suit this run.
    pub(crate) fn resolve_with(&self, found: &Found) -> Option<Resolved> {
        let run = found.length.map_or_else(|| self.clone(), |length| self.with(Key::SequenceLength, length.into()));
        self.completed(run.gather(), found.clone())
    }

    /// Whether it takes a search to resolve the run. `gathered` is its own.
    pub(crate) fn needs_search(&self, gathered: &Gathered) -> bool {
        gathered
            .reading
            .as_ref()
            .map_or_else(|_| self.lacks_only_length(gathered), |reading| !open_keys(reading).is_empty())
    }

    /// Resolves the run with no search. It keeps the last layout if that suits the run, and else takes the plainest.
    pub(crate) fn stand_in(&self, gathered: &Gathered, last: &Found) -> Result<Resolved, Vec<Problem>> {
        let open = open_keys(gathered.reading.as_ref().map_err(Clone::clone)?);
        let kept = last.layout.changes().into_iter().filter(|(key, _)| open.contains(key)).collect();
        let as_before = self.completed(gathered.clone(), Found { length: None, layout: Patch::of(&kept) });
        as_before.map_or_else(|| self.in_plainest_layout(gathered), Ok)
    }

    /// It is refused exactly where the search finds no layout, and for the same reason.
    pub(crate) fn in_plainest_layout(&self, gathered: &Gathered) -> Result<Resolved, Vec<Problem>> {
        let reading = gathered.reading.as_ref().map_err(Clone::clone)?;
        let plainest =
            Space::of(reading).plainest(reading.scenario.gpus.unwrap_or(1.0)).map_err(|problem| vec![problem])?;
        let found = Found { length: None, layout: sizes_of(&plainest, &open_keys(reading)) };
        Ok(self.completed(gathered.clone(), found).expect("the plainest layout divides the run"))
    }

    fn completed(&self, gathered: Gathered, found: Found) -> Option<Resolved> {
        let reading = gathered.reading.clone().ok()?;
        let scenario = match (open_keys(&reading).is_empty(), reading.scenario.gpus) {
            (true, _) => with_global_batch(&reading),
            (false, gpus) => {
                let mut sizes = Given::of(&found.layout.json());
                // A server's copies share the users that were asked for.
                let copies = sizes.data_parallel.filter(|_| reading.scenario.mode == Mode::Prefill);
                sizes.micro_batch =
                    copies.map(|copies| (reading.scenario.users() / copies).ceil()).or(sizes.micro_batch);
                let laid_out = reading.with(sizes)?.scenario;
                Some(laid_out).filter(|scenario| Some(scenario.world_size()) == gpus)?
            }
        };
        Some(Resolved { run: self.clone(), found, gathered, reading, scenario })
    }

    pub(super) fn lacks_only_length(&self, gathered: &Gathered) -> bool {
        self.error().is_some() && matches!(&gathered.missing[..], [only] if only.key == Key::SequenceLength)
    }

    pub(super) fn at_any_length(&self) -> Self {
        self.with(Key::SequenceLength, ANY_LENGTH.into())
    }

    fn solved_length(&self) -> Option<f64> {
        let reading = self.as_it_failed().at_any_length().gather().reading.ok()?;
        diagnosis::solved_length(self.error()?, &reading)
    }
}

fn sizes_of(scenario: &Scenario, keys: &[Key]) -> Patch {
    Patch::of(&keys.iter().map(|&key| (key, scenario.value(key))).collect())
}

/// Unless it is given, the accumulation keeps the global batch as nearly as it can.
fn with_global_batch(reading: &Reading) -> Scenario {
    let scenario = &reading.scenario;
    let tokens = scenario.global_batch_tokens.filter(|_| !reading.given.has(Key::GradientAccumulation));
    let accumulation =
        tokens.map(|tokens| (tokens / scenario.tokens_per_step()).round().clamp(1.0, MOST_IN_A_BATCH.into()));
    let accumulated = accumulation
        .and_then(|batches| reading.with(Given { gradient_accumulation: Some(batches), ..Given::default() }));
    accumulated.map_or_else(|| scenario.clone(), |reading| reading.scenario)
}

impl Resolved {
    pub fn candidate(&self) -> Candidate {
        Candidate::of(self.scenario.clone())
    }

    /// The use case `estimate`.
    pub fn assessment(&self) -> Assessment {
        self.assessment_of(self.candidate())
    }

    /// Assesses the run itself, or a plan that was made from it.
    pub fn assessment_of(&self, candidate: Candidate) -> Assessment {
        let mut assessment = Assessment::of(&self.reading, candidate);
        if assessment.candidate.scenario == self.scenario {
            assessment.notes.extend(self.derivations());
        }
        assessment
    }

    /// What the run's figures leave out, assume or derive, and the keys that have no effect.
    pub fn notes(&self) -> Vec<String> {
        [self.gathered.caveats(), self.reading.notes_on(&self.scenario), self.derivations()].concat()
    }

    /// What was derived that a reader may take for given.
    fn derivations(&self) -> Vec<String> {
        let layout = self
            .chooses_layout()
            .then(|| format!("The layout was chosen for the run: {}.", self.scenario.describe_layout()));
        let length = self.found.length.map(|_| "The length is the likeliest that explains the error.".into());
        let Scenario { micro_batch, data_parallel, .. } = self.scenario;
        let shared = (self.scenario.mode == Mode::Prefill && data_parallel > 1.0).then(|| {
            format!(
                "The server has {data_parallel} copies. The figures are for one, with a micro-batch of {micro_batch}."
            )
        });
        [layout, shared, length].into_iter().flatten().collect()
    }

    pub fn chooses_layout(&self) -> bool {
        !self.found.layout.is_empty()
    }

    /// The run with its solved length as a key, which other changes then leave alone.
    pub fn settled_run(&self) -> Run {
        self.found.length.map_or_else(|| self.run.clone(), |length| self.run.with(Key::SequenceLength, length.into()))
    }
}
