//! The layers' caches and recurrent states, for every sequence of the micro-batch on one GPU.

use crate::estimator::cost::blocks;
use crate::estimator::cost::operators::Cache;
use crate::estimator::scenario::Scenario;

/// vLLM's page.
const PAGE_TOKENS: f64 = 64.0;

pub struct Caches<'a> {
    scenario: &'a Scenario,
    /// For each kind of layer.
    kinds: Vec<Vec<Cache>>,
}

impl<'a> Caches<'a> {
    pub fn of(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            kinds: scenario.layers().kinds().iter().map(|layer| blocks::caches(scenario, layer)).collect(),
        }
    }

    /// What a token of every sequence adds to one layer of this kind.
    pub fn bytes_per_token(&self, kind: usize) -> f64 {
        self.kinds[kind].iter().map(|cache| self.token_bytes(cache)).sum()
    }

    fn token_bytes(&self, cache: &Cache) -> f64 {
        self.scenario.micro_batch * cache.bytes_per_token / self.scenario.context_parallel
    }

    /// `tokens` gives the tokens that a cache holds, from its window.
    fn bytes(&self, layers: &[usize], tokens: impl Fn(Option<f64>) -> f64) -> f64 {
        let caches = layers.iter().flat_map(|&layer| &self.kinds[self.scenario.layers().kind_of(layer)]);
        let bytes = |cache: &Cache| {
            tokens(cache.window) * self.token_bytes(cache) + self.scenario.micro_batch * cache.fixed_bytes
        };
        caches.map(bytes).sum()
    }

    /// What decoding needs after so many tokens.
    pub fn needed_bytes(&self, layers: &[usize], tokens: f64) -> f64 {
        self.bytes(layers, |window| window.map_or(tokens, |window| window.min(tokens)))
    }

    /// What vLLM sets aside: whole pages, and for a window the chunks in flight and one page more.
    pub fn paged_bytes(&self, layers: &[usize], chunk_tokens: f64) -> f64 {
        let whole = (self.scenario.sequence_length / PAGE_TOKENS).ceil();
        let in_flight = (self.scenario.pipeline_parallel + 1.0) * chunk_tokens;
        let windowed = |window: f64| ((window - 1.0 + in_flight) / PAGE_TOKENS).ceil() + 1.0;
        self.bytes(layers, |window| PAGE_TOKENS * window.map_or(whole, |window| windowed(window).min(whole)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::estimator::cost::tests::scenario;

    #[test]
    fn a_fixed_state_grows_with_the_sequences_and_not_with_the_prompt() {
        let scenario = scenario(r#""mode": "prefill", "micro_batch": 3"#);
        let state = Cache { fixed_bytes: 1000.0, ..Cache::default() };
        let windowed = Cache { bytes_per_token: 10.0, window: Some(50.0), ..Cache::default() };
        let caches = Caches { scenario: &scenario, kinds: vec![vec![state, windowed]] };
        assert_eq!([20.0, 9000.0].map(|tokens| caches.needed_bytes(&[0, 1], tokens)), [7200.0, 9000.0]);
        assert_eq!(caches.paged_bytes(&[0], 1.0), 3.0 * (1000.0 + 128.0 * 10.0));
    }
}
