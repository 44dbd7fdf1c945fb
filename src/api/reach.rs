//! How far a run goes. Each figure is what typing it gives, so an automatic layout is chosen afresh for it.

use super::proposal::Proposal;
use super::resolve::Resolved;
use crate::estimator::cost;
use crate::estimator::plan::{largest_batch, layouts, longest_context, nearest_accepted, sweep};
use crate::estimator::reading::Reading;
use crate::estimator::scenario::{Given, Key, Mode, Scenario};

/// A global batch can leave no layout for a length. Then so many shorter ones are tried, each this share of the last.
const TRIES: usize = 8;
const SHORTER: f64 = 0.96;
/// A few more tokens are worth suggesting if they lower the peak to this share.
const MUCH_LOWER: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Longest {
    /// The last length that keeps the margin.
    pub tokens: f64,
    /// That or a little less, for people to type.
    pub round_tokens: f64,
}

impl Longest {
    fn of(run: &Scenario) -> Self {
        Self { tokens: run.sequence_length, round_tokens: run.round_length(run.sequence_length) }
    }
}

impl Resolved {
    /// None if no length fits.
    pub fn longest(&self) -> Option<Longest> {
        let in_this_layout = || {
            let tokens = longest_context(&self.scenario, &cost::estimate(&self.scenario))?;
            Some(Longest::of(&self.scenario.changed(|s| s.sequence_length = tokens)))
        };
        if !self.chooses_layout() {
            return in_this_layout();
        }
        let longest = layouts::at_longest(&self.reading, &self.scenario)?;
        if self.scenario.global_batch_tokens.is_none() {
            return Some(Longest::of(&longest));
        }
        let shorter = |tokens: &f64| Some(longest.round_length(nearest_accepted(&longest, tokens * SHORTER)));
        let mut lengths = std::iter::successors(Some(Longest::of(&longest).round_tokens), shorter).take(TRIES);
        let fits = |tokens: &f64| self.reading_at(*tokens).is_some_and(|reading| layouts::has_room(&reading));
        lengths.find(fits).map(|tokens| Longest { tokens, round_tokens: tokens }).or_else(in_this_layout)
    }

    fn reading_at(&self, tokens: f64) -> Option<Reading> {
        self.reading.with(Given { sequence_length: Some(tokens), ..Given::default() })
    }

    /// The users that were asked for, over all the copies of a server.
    pub fn users(&self) -> f64 {
        self.reading.scenario.users()
    }

    /// The most that a server holds at this length, likewise. None in training, and where not all is counted.
    pub fn most_users(&self) -> Option<f64> {
        let is_known = self.scenario.mode == Mode::Prefill && self.scenario.not_counted.is_none();
        is_known.then(|| self.largest_batch_at(self.scenario.sequence_length))
    }

    fn largest_batch_at(&self, tokens: f64) -> f64 {
        let copies = if self.scenario.mode == Mode::Prefill { self.scenario.data_parallel } else { 1.0 };
        match self.reading_at(tokens).filter(|_| self.chooses_layout()) {
            Some(reading) => layouts::largest_batch_in_any(&reading),
            None => copies * largest_batch(&self.scenario.changed(|s| s.sequence_length = tokens)),
        }
    }

    /// Lengths, each with its largest micro-batch or its most users, up to the first that takes none. There are none
    /// where a global batch decides the micro-batch, or not all is counted.
    pub fn largest_batches(&self) -> Vec<(f64, f64)> {
        let mut batches: Vec<(f64, f64)> = Vec::new();
        let is_free = self.scenario.global_batch_tokens.is_none() && self.scenario.not_counted.is_none();
        for tokens in sweep::lengths(&self.scenario).into_iter().filter(|_| is_free) {
            if batches.last().is_none_or(|&(_, batch)| batch > 0.0) {
                batches.push((tokens, self.largest_batch_at(tokens)));
            }
        }
        batches
    }

    /// The run at the next length that its GPUs can split evenly, if that takes much less memory or makes it fit.
    pub fn padded(&self) -> Option<Proposal> {
        // Trainers cut a sample in two pieces for each GPU.
        let (tokens, step) = (self.scenario.sequence_length, 2.0 * self.scenario.world_size());
        let even = Some((tokens / step).ceil() * step).filter(|&even| even > tokens && self.chooses_layout())?;
        let keys = vec![(Key::SequenceLength, even.into())];
        let padded = self.after(&keys)?;
        let [now, then] = [self, &padded].map(|run| cost::estimate(&run.scenario));
        let is_lower = then.peak_bytes() < MUCH_LOWER * now.peak_bytes() || then.has_room() && !now.has_room();
        is_lower.then(|| self.proposal_of(keys, &padded))
    }
}
