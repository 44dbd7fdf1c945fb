//! The run with each policy and in each layout. A row is the run that its keys give, layout and all.

use super::proposal::Proposal;
use super::reach::Longest;
use super::resolve::Resolved;
use crate::estimator::plan::can_run;
use crate::estimator::plan::changes::{self, Change};
use crate::estimator::plan::layouts::{PlannedLayout, Ranked, SHOWN, Space, ranked};
use crate::estimator::scenario::{Changes, Key, Mode, Policy};

pub struct Alternative<Label> {
    pub label: Label,
    pub proposal: Proposal,
    pub longest: Option<Longest>,
    /// In prefill.
    pub most_users: Option<f64>,
    /// Whether the policy is known to fail here, or the trainer has no setting for it.
    pub refused: bool,
}

impl Resolved {
    fn alternative<Label>(&self, label: Label, keys: Changes, planned: &PlannedLayout) -> Alternative<Label> {
        let after = self.settled_run().changed(&keys).resolve_sharing(planned).unwrap_or_else(|_| self.clone());
        Alternative {
            label,
            longest: after.longest(),
            most_users: after.most_users(),
            refused: !can_run(&after.scenario),
            proposal: self.proposal_of(keys, &after),
        }
    }

    /// Each policy on every layer. In prefill none changes anything.
    pub fn with_each_policy(&self) -> Vec<Alternative<Policy>> {
        let planned = PlannedLayout::default();
        let row = |policy: Policy| self.alternative(policy, vec![(Key::Policy, policy.name().into())], &planned);
        self.scenario.named_policies().into_iter().map(row).collect()
    }

    /// Prefill's chunks, cache and eviction. None in training.
    pub fn with_each_serving_change(&self) -> Vec<Alternative<Change>> {
        let changes =
            if self.scenario.mode == Mode::Prefill { changes::of_serving(&self.scenario) } else { Vec::new() };
        let row = |change: Change| {
            let keys = self.propose(&change.applied(&self.scenario)).keys;
            self.alternative(change, keys, &PlannedLayout::default())
        };
        changes.into_iter().map(row).collect()
    }

    /// The best layouts on the run's GPUs, whatever sizes it has now.
    pub fn in_each_layout(&self) -> Vec<Ranked> {
        ranked(&Space::freed(&self.reading), self.scenario.world_size(), SHOWN)
    }
}
