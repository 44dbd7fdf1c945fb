//! Another run on offer, as the keys that lead to it. Its figures are those of the run that the keys give.

use itertools::Itertools;

use super::resolve::Resolved;
use super::run::Run;
use crate::common::json::Json;
use crate::estimator::launch::Rewrite;
use crate::estimator::plan::Candidate;
use crate::estimator::plan::changes::{Change, Suggestion};
use crate::estimator::plan::layouts::{layout_keys, open_keys};
use crate::estimator::scenario::{Changes, Key, Mode, Scenario};

/// A default may follow from a key that has followed another.
const MOST_ROUNDS: usize = 3;

#[derive(Debug, Clone)]
pub struct Proposal {
    /// The keys to pass to `Run::changed`. There are none if the proposal is the run as it is.
    pub keys: Changes,
    /// Every difference that this makes to the run's keys, side effects included. Null removes a key.
    pub effect: Json,
    pub candidate: Candidate,
}

/// A suggestion, ready to be taken.
pub struct Offer {
    pub suggestion: Suggestion,
    pub proposal: Proposal,
    /// None without a trainer's file, and where the files cannot say it.
    pub rewrite: Option<Rewrite>,
}

impl Resolved {
    /// The run after these keys, if it is not refused.
    pub fn after(&self, keys: &Changes) -> Option<Resolved> {
        self.settled_run().changed(keys).resolve().ok()
    }

    pub fn proposal_of(&self, keys: Changes, after: &Resolved) -> Proposal {
        let keys = if after.scenario == self.scenario { Vec::new() } else { keys };
        let (before, now) = (&self.run.keys, if keys.is_empty() { &self.run.keys } else { &after.run.keys });
        let names = now.members().iter().chain(before.members()).map(|(name, _)| name.as_str()).unique();
        let effect = names
            .filter(|name| before.member(name) != now.member(name))
            .map(|name| (name, now.get(name).cloned().into()));
        Proposal { effect: Json::object(effect), keys, candidate: after.candidate() }
    }

    /// `target`'s settings. A layout that is automatic stays so, and may then be another than `target`'s.
    pub fn propose(&self, target: &Scenario) -> Proposal {
        let keys = self.keys_for(target);
        self.with_open_layout(&keys, target).unwrap_or_else(|| self.proposal_or(keys, target))
    }

    /// `target` itself. Its layout is set only if the run would not come to it anyway.
    pub fn propose_exactly(&self, target: &Scenario) -> Proposal {
        let keys = self.keys_for(target);
        let open =
            self.with_open_layout(&keys, target).filter(|open| open.candidate.scenario.changes_from(target).is_empty());
        open.unwrap_or_else(|| self.proposal_or(keys, target))
    }

    /// `target`, with its layout set.
    pub fn propose_with_layout(&self, target: &Scenario) -> Proposal {
        self.proposal_or(self.keys_for(target), target)
    }

    /// The keys that give `target`, with every open size set, even if that is the automatic layout already.
    pub fn keys_with_layout(&self, target: &Scenario) -> Json {
        let mut keys = self.propose_with_layout(target).effect;
        self.open_keys().into_iter().for_each(|key| keys.set(key.name(), target.value(key)));
        keys
    }

    pub fn offer(&self, suggestion: Suggestion) -> Offer {
        let proposal = match suggestion.changes.iter().any(Change::names_layout) {
            true => self.propose_exactly(&suggestion.plan),
            false => self.propose(&suggestion.plan),
        };
        Offer { rewrite: self.rewrite(&proposal.candidate.scenario), suggestion, proposal }
    }

    /// The user's files, changed so that they start `target`.
    pub fn rewrite(&self, target: &Scenario) -> Option<Rewrite> {
        let filed = Some(self.settled_run()).filter(Run::has_trainers_file)?.as_filed();
        filed.launch().rewritten(&filed.resolve().ok()?.scenario, target)
    }

    fn proposal_or(&self, keys: Changes, target: &Scenario) -> Proposal {
        let after = self.after(&keys).unwrap_or_else(|| Self {
            run: self.settled_run().changed(&keys),
            scenario: target.clone(),
            ..self.clone()
        });
        self.proposal_of(keys, &after)
    }

    fn with_open_layout(&self, keys: &Changes, target: &Scenario) -> Option<Proposal> {
        let open = self.open_keys();
        let mut others: Changes = keys.iter().filter(|(key, _)| !open.contains(key)).cloned().collect();
        if others.len() == keys.len() {
            return None;
        }
        // While a server's copies are left open, the micro-batch is that of them all.
        if target.mode == Mode::Prefill && open.contains(&Key::DataParallel) {
            others.retain(|(key, _)| *key != Key::MicroBatch);
            let is_same = (self.users() / target.data_parallel).ceil() == target.micro_batch;
            others.extend((!is_same).then(|| (Key::MicroBatch, target.users().into())));
        }
        let after = self.after(&others)?;
        Some(self.proposal_of(others, &after))
    }

    /// The layout keys that the search chooses now, or would choose if the run had more than one GPU.
    fn open_keys(&self) -> Vec<Key> {
        match self.reading.scenario.gpus {
            Some(1.0) if !self.chooses_layout() => {
                layout_keys(false).into_iter().filter(|&key| !self.reading.given.has(key)).collect()
            }
            _ => open_keys(&self.reading),
        }
    }

    /// The fewest keys that give `target`, and every size of an open layout, so that trying them takes no search.
    fn keys_for(&self, target: &Scenario) -> Changes {
        let open = self.open_keys();
        let mut keys: Changes = open.iter().map(|&key| (key, target.value(key))).collect();
        if self.run.keys.get(Key::Gpus.name()).is_some() {
            keys.push((Key::Gpus, target.world_size().into()));
        }
        let mut reached = Some(self.scenario.clone());
        for _ in 0..MOST_ROUNDS {
            let lacking = reached.iter().flat_map(|now| target.changes_from(now));
            let lacking = lacking.filter(|(key, _)| keys.iter().all(|(known, _)| known != key)).collect_vec();
            keys.extend(
                lacking
                    .iter()
                    .map(|(key, value)| (*key, if *key == Key::Gpu { target.gpu.spelling() } else { value.clone() })),
            );
            reached = self.after(&keys).map(|after| after.scenario);
            if lacking.is_empty() || reached.as_ref() == Some(target) {
                break;
            }
        }
        for index in (open.len()..keys.len()).rev().filter(|_| reached.is_some()) {
            let fewer = [&keys[..index], &keys[index + 1..]].concat();
            if self.after(&fewer).map(|after| after.scenario) == reached {
                keys = fewer;
            }
        }
        keys
    }
}
