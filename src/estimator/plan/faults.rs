//! What keeps a trainer from running a scenario as it stands.

use crate::estimator::reading::{Warning, is_refused, warnings};
use crate::estimator::scenario::{Scenario, Trainer};
use crate::estimator::trainers::{Omission, StartedRun};

#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Fault {
    Refused(Warning),
    #[display("The trainer's text leaves out {_0}.")]
    Omitted(Omission),
}

/// The faults that the user's own choices bring. A plan or a suggestion may keep these, but may not add another.
pub struct KnownFaults(Vec<Fault>);

impl KnownFaults {
    pub fn of(scenario: &Scenario) -> Self {
        let refusals = warnings(scenario).into_iter().filter(Warning::is_refusal).map(Fault::Refused);
        Self(refusals.chain(StartedRun::usual(scenario).missing.into_iter().map(Fault::Omitted)).collect())
    }

    pub fn first_new_in(&self, scenario: &Scenario) -> Option<Fault> {
        Self::of(scenario).0.into_iter().find(|fault| !self.0.contains(fault))
    }

    pub fn cover(&self, scenario: &Scenario) -> bool {
        self.first_new_in(scenario).is_none()
    }
}

/// Whether its policies are not known to fail, and the trainer has a setting for them.
pub fn can_run(scenario: &Scenario) -> bool {
    let policies = scenario.policies();
    let fails = scenario.layers().iter().zip(&policies).any(|(layer, &policy)| is_refused(scenario, layer, policy));
    let has_setting = || StartedRun::of(scenario, scenario.trainer).scenario.policies() == policies;
    !fails && (scenario.trainer == Trainer::Loop || has_setting())
}
