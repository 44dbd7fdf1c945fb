//! The layers' caches and recurrent states, for every sequence of the micro-batch on one GPU.

use super::pages::Pages;
use crate::estimator::cost::blocks;
use crate::estimator::cost::operators::{Cache, CachedTokens};
use crate::estimator::scenario::Scenario;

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
        let caches = self.kinds[kind].iter().filter(|cache| cache.reach != CachedTokens::State);
        caches.map(|cache| self.share(cache) * cache.bytes).sum()
    }

    /// The sequences' worth of a cache that this GPU has.
    fn share(&self, cache: &Cache) -> f64 {
        self.scenario.micro_batch
            / if cache.reach == CachedTokens::State { 1.0 } else { self.scenario.context_parallel }
    }

    fn of_layer(&self, layer: usize) -> &[Cache] {
        &self.kinds[self.scenario.layers().kind_of(layer)]
    }

    /// What decoding needs after so many tokens.
    pub fn needed_bytes(&self, layers: &[usize], tokens: f64) -> f64 {
        let count = |cache: &Cache| match cache.reach {
            CachedTokens::All => tokens,
            CachedTokens::Latest(window) => window.min(tokens),
            CachedTokens::State => 1.0,
        };
        let caches = layers.iter().flat_map(|&layer| self.of_layer(layer));
        caches.map(|cache| self.share(cache) * count(cache) * cache.bytes).sum()
    }

    /// What vLLM sets aside for these layers.
    pub fn paged_bytes(&self, layers: &[usize], chunk_tokens: f64) -> f64 {
        let caches: Vec<&[Cache]> = layers.iter().map(|&layer| self.of_layer(layer)).collect();
        let reserved = Pages::of(self.scenario, chunk_tokens).reserved(&caches);
        reserved.iter().map(|(cache, bytes)| self.share(cache) * bytes).sum()
    }

    /// The same for a layer, if there were no others.
    pub fn unpadded_page_bytes(&self, layer: usize, chunk_tokens: f64) -> f64 {
        self.paged_bytes(&[layer], chunk_tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::estimator::cost::tests::scenario;

    #[test]
    fn a_fixed_state_grows_with_the_sequences_and_not_with_the_prompt() {
        let scenario = scenario(r#""mode": "prefill", "micro_batch": 3"#);
        let kinds = vec![vec![Cache::of_state(1000.0), Cache::of_tokens(10.0, Some(50.0))]];
        let caches = Caches { scenario: &scenario, kinds };
        assert_eq!([20.0, 9000.0].map(|tokens| caches.needed_bytes(&[0, 1], tokens)), [7200.0, 9000.0]);
    }
}
