//! Explanations for a snapshot: the one or two differences that make our blocks most like its own.

use itertools::Itertools;

use super::difference::Difference;
use super::explanation::{Explanation, first_distinct};
use super::misfit::{Misfit, most_by_size};
use crate::common::quantity::MAX_TOKENS;
use crate::estimator::measured::expected::Compared;
use crate::estimator::measured::snapshot::Recording;
use crate::estimator::scenario::{MOST_IN_A_BATCH, Scenario};

/// The best so many single differences are each tried with a second one.
const BEAM: usize = 3;
/// A difference must remove this share of the misfit. What a trainer does beyond our model leaves some under any settings.
const SHARE_TO_EXPLAIN: f64 = 0.5;
/// A second difference must do more, and so must a first one where the peaks agree.
const SHARE_TO_CONVINCE: f64 = 0.6;
/// A change of misfit under this share of the peak is no sign of anything.
const NOISE: f64 = 0.03;
/// Explanations whose misfits are this close cannot be told apart.
const TIE: f64 = 0.002;

#[derive(Clone)]
struct Tried {
    run: Explanation,
    misfit: Misfit,
    /// How many of its differences are rare ones.
    rare: f64,
}

struct Search<'a> {
    recording: &'a Recording,
    peak: &'a Compared,
    stated: Misfit,
}

/// More than one is given only where the blocks cannot tell them apart.
pub fn from_blocks(scenario: &Scenario, peak: &Compared, recording: &Recording) -> Vec<Explanation> {
    let stated = Tried::of(Explanation::of(scenario), 0.0, recording);
    let search = Search { recording, peak, stated: stated.misfit };
    if stated.misfit.total() < NOISE {
        return Vec::new();
    }
    let singles = search.extended([&stated]);
    let single = search.best(&singles, &stated, if peak.agrees() { SHARE_TO_CONVINCE } else { SHARE_TO_EXPLAIN });
    let so_far = single.first().unwrap_or(&stated);
    // Another length changes every size, so no setting shows its worth until the length is right.
    let of_batch = singles.iter().find(|one| one.run.differences[0].is_of_the_batch());
    let starts = singles.iter().take(BEAM).chain(of_batch).filter(|_| so_far.misfit.total() >= NOISE);
    let pair = search.best(&search.extended(starts), so_far, SHARE_TO_CONVINCE);
    first_distinct((if pair.is_empty() { single } else { pair }).into_iter().map(|one| one.run))
}

impl Tried {
    fn of(run: Explanation, rare: f64, recording: &Recording) -> Self {
        Self { misfit: Misfit::of(&run, recording), run, rare }
    }

    /// A rare difference must fit clearly better than a common one to come before it.
    fn rank(&self) -> f64 {
        self.misfit.total() + self.rare * NOISE
    }
}

impl Search<'_> {
    /// Each of these runs with each further difference, the best first. Of equals, the likelier comes first.
    fn extended<'a>(&self, from: impl IntoIterator<Item = &'a Tried>) -> Vec<Tried> {
        let further = |parent: &'a Tried| {
            let own = &parent.run.scenario;
            let common =
                [batch_shapes(own, self.recording), Difference::common(own)].concat().into_iter().map(|one| (one, 0.0));
            let all = common.chain(Difference::rarer(own).into_iter().map(|one| (one, 1.0)));
            let tried = all.filter_map(|(difference, rare)| {
                Some(Tried::of(parent.run.and(difference)?, parent.rare + rare, self.recording))
            });
            tried.filter(|one| parent.run.differences.is_empty() || one.misfit.total() <= parent.misfit.total() - NOISE)
        };
        from.into_iter().flat_map(further).sorted_by_key(|one| (one.rank() / TIE).round() as u64).collect()
    }

    /// An explanation gives the peak, mends much, and spoils nothing.
    fn best(&self, ranked: &[Tried], before: &Tried, share: f64) -> Vec<Tried> {
        let most = before.misfit.total() - (share * before.misfit.total()).max(NOISE);
        let explains = |one: &&Tried| {
            one.misfit.total() <= most
                && !one.misfit.lacks_weights
                && one.misfit.worsening(&self.stated) < NOISE
                && one.run.gives(self.peak)
        };
        let all = ranked.iter().filter(explains).collect_vec();
        all.iter().filter(|one| one.rank() <= all[0].rank() + TIE).map(|&one| one.clone()).collect()
    }
}

/// The micro-batches and lengths that the recording's sizes suggest. Most activations have a row for each token, of the
/// model's width.
fn batch_shapes(run: &Scenario, recording: &Recording) -> Vec<Difference> {
    let rows = |(size, bytes): (u64, f64)| {
        let rows = [2.0, 4.0].map(|each| size as f64 / (run.model.architecture.hidden * each));
        rows.into_iter().filter(|rows| rows.fract() == 0.0).map(move |rows| (rows as u64, bytes))
    };
    let votes = most_by_size(recording).into_iter().flat_map(rows).into_grouping_map().sum();
    let likeliest = votes.into_iter().sorted_by_key(|&(rows, bytes)| (std::cmp::Reverse(bytes as u64), rows)).take(6);
    let rows_now = run.sequences() * run.sequence_length / run.context_parallel;
    let shapes = |(rows, _): (u64, f64)| {
        let scaled = |value: f64, most: u32| {
            Some(value * rows as f64 / rows_now)
                .filter(|value| value.fract() == 0.0 && (1.0..=most.into()).contains(value))
        };
        let batch = scaled(run.micro_batch, MOST_IN_A_BATCH).map(Difference::MicroBatch);
        batch.into_iter().chain(scaled(run.sequence_length, MAX_TOKENS).map(Difference::Length))
    };
    likeliest.flat_map(shapes).collect()
}
