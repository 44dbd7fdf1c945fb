//! What follows from the run: its keys' values, its problems and its estimate. An edit works this out once.

use crate::api::{Found, Resolved, Run, RunFile};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::estimator::cost::{Estimate, Fit};
use crate::estimator::gpu::Gpu;
use crate::estimator::launch::Gathered;
use crate::estimator::plan::Candidate;
use crate::estimator::plan::layouts::{layout_keys, open_keys};
use crate::estimator::reading;
use crate::estimator::scenario::{Domain, Given, Key, Mode, Scenario};
use crate::estimator::trainers::{Origin, Question};
use crate::frontend::report::{Tone, summary};

#[derive(Debug)]
pub struct Explored {
    pub run: Run,
    pub gathered: Gathered,
    /// The run's keys that can be read, even while others are refused.
    pub given: Given,
    pub estimated: Result<(Resolved, Candidate), Vec<Problem>>,
    /// Whether its layout or its length is still to be found. Any estimate is then only of a stand-in.
    pub awaits_search: bool,
}

/// Where the value in an input comes from, if it is neither the user's own nor a default.
#[derive(Debug, Clone, PartialEq)]
pub enum Provenance {
    File {
        origin: Origin,
        is_trainers_own: bool,
    },
    Error,
    /// The user's own, in place of a file's.
    Override,
    Automatic,
}

impl Explored {
    /// `last` is what the search found for an earlier run.
    pub fn of(run: &Run, last: &Found) -> Self {
        let gathered = run.gather();
        let (awaits_search, resolved) = (run.needs_search(&gathered), run.stand_in(&gathered, last));
        // A run that has no layout at all needs no search to say so.
        let awaits_search = awaits_search && (resolved.is_ok() || gathered.reading.is_err());
        Self::new(run, gathered, resolved, awaits_search)
    }

    /// The run once the search has answered. `found` is None if the search found nothing.
    pub fn searched(run: &Run, found: Option<&Found>) -> Self {
        let gathered = run.gather();
        let resolved = found.and_then(|found| run.resolve_with(found));
        let resolved = resolved.map_or_else(|| run.in_plainest_layout(&gathered), Ok);
        Self::new(run, gathered, resolved, false)
    }

    fn new(run: &Run, gathered: Gathered, resolved: Result<Resolved, Vec<Problem>>, awaits_search: bool) -> Self {
        let gathered = resolved
            .as_ref()
            .ok()
            .filter(|resolved| resolved.found.length.is_some())
            .map_or(gathered, |resolved| resolved.gathered.clone());
        let given =
            gathered.reading.as_ref().map_or_else(|_| Given::of(&gathered.json), |reading| reading.given.clone());
        let estimated = resolved.map(|resolved| {
            let candidate = resolved.candidate();
            (resolved, candidate)
        });
        Self { run: run.clone(), gathered, given, estimated, awaits_search }
    }

    pub fn resolved(&self) -> Option<&Resolved> {
        self.estimated.as_ref().ok().map(|(resolved, _)| resolved)
    }

    pub fn candidate(&self) -> Option<&Candidate> {
        self.estimated.as_ref().ok().map(|(_, candidate)| candidate)
    }

    pub fn scenario(&self) -> Option<&Scenario> {
        self.resolved().map(|resolved| &resolved.scenario)
    }

    /// The words before the peak, with no replay of its own. `allocator_loss` is the worker's, once it has come.
    ///
    /// A stand-in that does not fit is no verdict, since another layout may.
    pub fn verdict(&self, allocator_loss: Option<f64>) -> (&'static str, Tone) {
        let replayed = |estimate: &Estimate| Some(estimate.with_allocator_loss(allocator_loss?).fit());
        let fit = self.candidate().map(Candidate::estimate).and_then(|own| own.certain_fit().or_else(|| replayed(own)));
        let Some(fit) = fit else { return ("Checking:", Tone::Neutral) };
        let overruled = || summary::overruled(self.resolved()?);
        match fit {
            Fit::DoesNotFit if self.awaits_search => ("Trying layouts:", Tone::Neutral),
            Fit::DoesNotFit => summary::verdict(fit),
            fit => overruled().map_or(summary::verdict(fit), |words| (words, Tone::Caution)),
        }
    }

    /// The run's problems. A key that is merely missing is not among them, since `questions` asks for it.
    pub fn problems(&self) -> Vec<Problem> {
        let is_asked =
            |problem: &&Problem| self.gathered.missing.iter().any(|question| question.key.name() == problem.field);
        self.estimated.as_ref().err().into_iter().flatten().filter(|problem| !is_asked(problem)).cloned().collect()
    }

    /// What no estimate can do without, and then what the figures assume.
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.gathered.missing.iter().chain(&self.gathered.questions)
    }

    /// Whether the run waits for this key, or assumes a value for it.
    pub fn asks_for(&self, key: Key) -> bool {
        let is_unsupported = || self.problems().iter().any(|problem| problem.code == Code::UnsupportedModel);
        self.questions().any(|question| question.key == key) || key == Key::TreatAs && is_unsupported()
    }

    /// Whether the user has set sizes that the search could choose. A trainer's file fixes its own.
    pub fn has_own_layout(&self) -> bool {
        let is_set = |key: &Key| self.run.keys.get(key.name()).is_some();
        self.gpus().as_f64() > Some(1.0) && !self.run.has_trainers_file() && layout_keys(false).iter().any(is_set)
    }

    pub fn mode(&self) -> Mode {
        self.gathered.mode()
    }

    /// A key's given value, in its standard spelling if it can be read. A key that is not given has its derived value.
    pub fn value(&self, key: Key) -> Json {
        let is_spelt =
            matches!(key.description().domain, Domain::Tokens | Domain::Choice(_) | Domain::Switch | Domain::Policy);
        match self.gathered.json.get(key.name()) {
            Some(_) if is_spelt && self.given.spelling(key) != Json::Null => self.given.spelling(key),
            Some(given) => given.clone(),
            None => self.derived(key),
        }
    }

    fn derived(&self, key: Key) -> Json {
        let value =
            self.scenario().map(|scenario| if key == Key::Gpu { scenario.gpu.spelling() } else { scenario.value(key) });
        value.filter(|value| *value != Json::Null).unwrap_or_else(|| reading::default_in(&self.given, key))
    }

    /// Also while its figures are half typed.
    pub fn has_custom_gpu(&self) -> bool {
        let value = self.value(Key::Gpu);
        Gpu::read(&value).map_or(value, |gpu| gpu.spelling()).is_object()
    }

    /// Whether a key is given, and at another value than it would have if it were not.
    pub fn is_set(&self, key: Key) -> bool {
        self.gathered.json.get(key.name()).is_some() && self.value(key) != reading::default_in(&self.given, key)
    }

    /// A number; or what was typed in place of one; or null while it is asked for.
    pub fn gpus(&self) -> Json {
        let typed = self.run.keys.get(Key::Gpus.name()).or(self.gathered.json.get(Key::Gpus.name())).cloned();
        typed.unwrap_or_else(|| match self.scenario() {
            Some(scenario) => scenario.world_size().into(),
            None if self.gathered.missing.iter().any(|question| question.key == Key::Gpus) => Json::Null,
            None => {
                let sizes = [Key::DataParallel, Key::TensorParallel, Key::ContextParallel, Key::PipelineParallel];
                sizes.into_iter().filter_map(|key| self.value(key).as_f64()).product::<f64>().into()
            }
        })
    }

    /// The keys whose values the search chooses.
    pub fn open_keys(&self) -> Vec<Key> {
        self.gathered.reading.as_ref().map(open_keys).unwrap_or_default()
    }

    pub fn provenance(&self, key: Key) -> Option<Provenance> {
        if self.run.keys.member(key.name()).is_some() {
            let of_files = || self.run.without(key);
            let overrides = !self.run.files.is_empty()
                && (of_files().file_giving(key).is_some() || origin(&of_files().gather(), key).is_some());
            return overrides.then_some(Provenance::Override);
        }
        let is_solved =
            key == Key::SequenceLength && self.resolved().is_some_and(|resolved| resolved.found.length.is_some());
        match self.run.file_giving(key) {
            Some(RunFile::Error { .. }) => Some(Provenance::Error),
            Some(file) => Some(self.in_file(Origin { file: file.name().into(), path: None, line: None })),
            None if is_solved => Some(Provenance::Error),
            None if self.open_keys().contains(&key) => Some(Provenance::Automatic),
            None => origin(&self.gathered, key).map(|origin| self.in_file(origin)),
        }
    }

    fn in_file(&self, origin: Origin) -> Provenance {
        let is_trainers_own = self.run.files.iter().any(|file| file.is_trainers_own() && file.name() == origin.file);
        Provenance::File { origin, is_trainers_own }
    }
}

fn origin(gathered: &Gathered, key: Key) -> Option<Origin> {
    gathered.settings.iter().find(|setting| setting.key == key)?.origin.clone()
}
