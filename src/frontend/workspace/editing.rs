//! Changes to the run and to the record, and the ways from each to a new one of the other.

use itertools::Itertools;
use std::sync::Arc;

use super::draft::Draft;
use super::form_words::for_form;
use super::inputs::{Input, copies};
use super::item::Item;
use super::notice::{Notice, Refused};
use super::state::Workspace;
use super::what_if::WhatIf;
use crate::api::{Patch, Run, RunFile};
use crate::audit::claim::{self, Claim};
use crate::audit::record::fields::{self, LIMIT};
use crate::common::json::Json;
use crate::common::quantity::typed_for;
use crate::common::repair::Repair;
use crate::common::words::listed;
use crate::estimator::plan::layouts::layout_keys;
use crate::estimator::scenario::{Changes, Key, Mode};

impl Workspace {
    /// Takes the value of a menu or a radio button, as one step to undo.
    pub fn choose(&mut self, input: &Input, value: &str) {
        self.write(input, value, None);
    }

    /// All the keys typed into one input are one step.
    pub fn type_into(&mut self, input: &Input, text: &str) {
        self.write(input, text, Some(&input.name()));
    }

    /// What an input shows while nothing is being typed into it.
    pub fn text_of(&self, input: &Input) -> String {
        match input {
            Input::Run(input) => input.read(&self.explored),
            Input::Limit if self.what_if().limit == Json::Null => String::new(),
            Input::Limit => self.what_if().limit.plain(),
            Input::Record(input) => input.read(self.draft()),
        }
    }

    pub fn stop_typing(&mut self) {
        self.runs.end_step();
        self.records.end_step();
    }

    fn write(&mut self, input: &Input, text: &str, source: Option<&str>) {
        self.begin();
        match input {
            Input::Record(input) => {
                let mut draft = Draft::clone(self.draft());
                input.write(&mut draft, text);
                if input.is_field() && draft.disown_changed_figures(self.draft()) {
                    self.say(Notice::new(
                        "The figures are now yours, so the record no longer says that Recompute Tax estimated them.",
                    ));
                }
                self.set_draft(draft, source);
            }
            Input::Limit => {
                let limit = if text.trim().is_empty() { Json::Null } else { typed_for(LIMIT, text) };
                self.set_what_if(WhatIf { limit, ..WhatIf::clone(self.what_if()) }, source);
            }
            Input::Run(input) => {
                // One value can put others aside, which the `1` on the way to `16` must not do.
                let before = source.map_or(&**self.what_if(), |source| self.runs.before(source)).clone();
                let changes = keeping_users(&before.run, input.changes(&before.run, text));
                if let Some(preset) = input.priced_preset(&self.explored) {
                    self.remember_price(&preset.name, typed_for(Key::PricePerGpuHour.name(), text).as_f64());
                }
                self.change_run(before, &changes, source);
            }
        }
    }

    /// Sets the keys of a card, a table's row or a chart's point.
    pub fn adopt(&mut self, patch: &Patch) {
        self.begin();
        let settled = self.explored.resolved().map_or(self.what_if().run.clone(), |resolved| resolved.settled_run());
        let outdates_error =
            settled.error().is_some() && settled.changed(&patch.changes()).as_it_failed() != settled.as_it_failed();
        if outdates_error {
            self.say(Notice::new(
                "The error is removed, since this is no longer the run that failed. Undo brings it back.",
            ));
        }
        let run = if outdates_error { settled.without_error() } else { settled };
        self.change_run(WhatIf { run, ..WhatIf::clone(self.what_if()) }, &patch.changes(), None);
    }

    /// Hands every parallel size to the search.
    pub fn free_layout(&mut self) {
        self.begin();
        let has_global_batch = self.explored.gathered.json.get(Key::GlobalBatchTokens.name()).is_some();
        let freed = layout_keys(has_global_batch).into_iter().map(|key| (key, Json::Null));
        let changes: Changes = freed.chain([(Key::Gpus, self.explored.gpus())]).collect();
        self.change_run(WhatIf::clone(self.what_if()), &keeping_users(&self.what_if().run, changes), None);
    }

    /// Every change to the run's keys comes through here. It names whatever else the change has taken away.
    fn change_run(&mut self, before: WhatIf, changes: &Changes, source: Option<&str>) {
        let is_asked = |key: &Key| changes.iter().any(|(changed, _)| changed == key);
        let run = before.run.changed(changes);

        let gone = before
            .run
            .keys
            .members()
            .iter()
            .filter(|(name, value)| *value != Json::Null && run.keys.get(name).is_none());
        let (of_gpu, others): (Vec<Key>, Vec<Key>) = gone
            .filter_map(|(name, _)| Key::named(name))
            // A price that leaves with its GPU is in the list of prices.
            .filter(|key| !is_asked(key) && (*key != Key::PricePerGpuHour || run.has_aside(*key)))
            .partition(|key| Key::OF_ONE_GPU.contains(key));
        let labels = |keys: &[Key]| listed(&keys.iter().map(|key| key.description().label).collect_vec(), "and");
        if !of_gpu.is_empty() {
            self.say(Notice::new(&format!(
                "Kept with the GPU that you left, and back when you choose it: {}.",
                labels(&of_gpu)
            )));
        }
        let cleared = others.into_iter().filter(|&key| !run.has_aside(key)).collect_vec();
        if !cleared.is_empty() {
            self.say(Notice::new(&format!("Cleared, since it went with the earlier value: {}.", labels(&cleared))));
        }
        self.set_what_if(WhatIf { run, ..before }, source);
    }

    pub(super) fn set_what_if(&mut self, what_if: WhatIf, source: Option<&str>) {
        self.runs.edit(what_if, 0, source);
        self.explore();
    }

    fn set_run(&mut self, run: Run) {
        self.begin();
        self.set_what_if(WhatIf { run, ..WhatIf::clone(self.what_if()) }, None);
    }

    /// Takes the user's own value away, so that the file's holds again.
    pub fn revert(&mut self, key: Key) {
        self.set_run(self.what_if().run.without(key));
    }

    pub fn remove_file(&mut self, file: &RunFile) {
        let mut run = self.what_if().run.clone();
        run.files.retain(|known| **known != *file);
        self.set_run(run);
    }

    pub fn repair_run(&mut self, repair: &Repair) {
        self.set_run(self.what_if().run.repaired(repair));
    }

    fn set_draft(&mut self, draft: Draft, source: Option<&str>) {
        let bytes = draft.document.text.len();
        self.records.edit(draft, bytes, source);
        self.explore();
    }

    /// One step of the record's history.
    pub fn change_record(&mut self, change: impl FnOnce(&mut Draft)) {
        self.begin();
        let mut draft = Draft::clone(self.draft());
        change(&mut draft);
        self.set_draft(draft, None);
    }

    /// The record of the run as it stands.
    pub fn record_of_run(&mut self) -> Draft {
        self.settle();
        Draft::made_here(&self.what_if().source(), self.what_if().record(self.explored.resolved(), &self.today()))
    }

    pub fn audit_run(&mut self) {
        let draft = self.record_of_run();
        self.open(Item::Record(draft.into()));
    }

    /// Opens the record of the run's two measurements, with those as its evidence.
    pub fn audit_measured(&mut self) {
        self.settle();
        let (what_if, explored) = (self.what_if().clone(), self.explored.clone());
        let Some(run) = explored.resolved() else { return };
        match run.measured_record(&self.today(), what_if.limit.clone()) {
            Some(Ok(record)) => {
                let draft =
                    Draft { evidence: what_if.run.files.clone(), ..Draft::made_here(&what_if.source(), record) };
                self.open(Item::Record(draft.without_strange_evidence().into()));
            }
            Some(Err(problem)) => self.notice = Some(Notice::failure(&for_form(problem).message)),
            None => {}
        }
    }

    /// Files that are none of the record's are dropped when others come, so that a slip does not stay.
    pub(super) fn add_evidence(&mut self, files: impl Iterator<Item = RunFile>) {
        let mut draft = Draft::clone(self.draft()).without_strange_evidence();
        draft.evidence.extend(files.map(Arc::new));
        self.set_draft(draft, None);
    }

    /// Opens the record's scenario as a new run.
    pub fn explore_record(&mut self) {
        let draft = self.draft().clone();
        match Run::of_record(&draft.document) {
            Ok(run) => {
                let limit = fields::get(draft.record(), LIMIT).cloned().into();
                self.open(Item::Run(WhatIf { limit, ..WhatIf::of(&draft.name, run) }.into()));
            }
            Err(problem) => self.refused = Some(Refused::of("The scenario", problem)),
        }
    }

    /// Gives the record the run as its scenario, which its figures are then held against.
    pub fn attach_run(&mut self) {
        self.settle();
        match self.explored.scenario().map(|scenario| scenario.to_json()) {
            Some(scenario) => self.change_record(|draft| draft.set_scenario(scenario)),
            None => self.notice = Some(Notice::failure("The run in Explore has no estimate yet.")),
        }
    }

    /// Checks the claim in the form against the run, as a new record. The error says why it cannot.
    pub fn check_claim(&mut self) -> Result<(), String> {
        let unsent = &self.unsent;
        let claim = Claim::typed(&unsent.memory_percent, &unsent.flops_percent, unsent.flops_of)
            .map_err(|problem| problem.message)?;
        self.settle();
        let scenario = self.explored.scenario().ok_or("The run in Explore has no estimate yet. Complete it first.")?;
        // The limit is the reviewer's own: the run's, or else that of an earlier claim.
        let earlier = Claim::in_record(self.draft().record()).and(fields::get(self.draft().record(), LIMIT));
        let limit = Some(&self.what_if().limit).filter(|limit| **limit != Json::Null).or(earlier).cloned().into();
        let draft = Draft::made_here("A claim", claim::record(claim, scenario, &self.today(), limit));
        self.open(Item::Record(draft.into()));
        Ok(())
    }
}

/// A server keeps its number of users when its number of copies changes.
fn keeping_users(run: &Run, mut changes: Changes) -> Changes {
    if changes
        .iter()
        .any(|(key, _)| [Key::Gpus, Key::DataParallel, Key::TensorParallel, Key::PipelineParallel].contains(key))
    {
        let [before, after] = [run, &run.changed(&changes)].map(Run::gather);
        let [from, to] = [&before, &after].map(|gathered| copies(&gathered.json));
        let size = before.json.get(Key::MicroBatch.name()).map_or(Some(1.0), Json::as_f64);
        let size = size.filter(|_| before.mode() == Mode::Prefill && from != to);
        changes.extend(size.map(|size| (Key::MicroBatch, (size * from / to).ceil().into())));
    }
    changes
}
