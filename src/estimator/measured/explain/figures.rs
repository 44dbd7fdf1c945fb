//! Explanations for a log, which has only a figure or two.

use itertools::Itertools;

use super::difference::Difference;
use super::explanation::{Explanation, first_distinct};
use crate::estimator::measured::expected::Compared;
use crate::estimator::scenario::{Scenario, Stack};

/// Each common difference that would give them, the closest first.
pub fn from_figures(scenario: &Scenario, figures: &[Compared]) -> Vec<Explanation> {
    let (stated, main) = (Explanation::of(scenario), &figures[0]);
    let is_lower = main.gap_bytes() < 0.0;
    let factors: &[f64] = if is_lower { &[] } else { &[2.0, 4.0] };
    let larger = factors.iter().map(|factor| factor * scenario.micro_batch).chain([scenario.micro_batch + 1.0]);
    let larger = larger.map(Difference::MicroBatch);
    let longer = factors.iter().map(|factor| Difference::Length(factor * scenario.sequence_length));
    let tried = Difference::common(scenario).into_iter().chain(larger).chain(longer).filter_map(|one| stated.and(one));
    let gives_all = |one: &Explanation| figures.iter().all(|figure| one.gives(figure));
    let closeness = |one: &Explanation| one.compared(main).map_or(u64::MAX, |own| own.gap_bytes().abs() as u64);
    // A length is only a limit, and most data stay under it.
    let shorter = is_lower.then(|| shorter_length(&stated, main)).flatten();
    first_distinct(shorter.into_iter().chain(tried.sorted_by_cached_key(closeness)).filter(gives_all))
}

/// To two digits, since one figure tells no more.
fn shorter_length(stated: &Explanation, figure: &Compared) -> Option<Explanation> {
    let round = (0..8).flat_map(|power| (10..100).map(move |digits| digits * 10u32.pow(power)));
    let lengths = round.map(|tokens| stated.scenario.nearest_length(tokens.into()));
    let lengths = lengths.take_while(|&tokens| tokens < stated.scenario.sequence_length).dedup().collect_vec();
    let at = |tokens: f64| stated.and(Difference::Length(tokens));
    let is_too_short = |tokens: &f64| {
        let expected = at(*tokens).and_then(|one| one.compared(figure)).map(|own| own.expected);
        expected.is_none_or(|expected| expected.least.midpoint(expected.most) < figure.measured)
    };
    at(*lengths.get(lengths.partition_point(is_too_short))?).filter(|_| stated.scenario.stack != Stack::Vllm)
}
