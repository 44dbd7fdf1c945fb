//! A lower bound on the FLOPs that the remaining layers must recompute, which spares the search most partial plans.
//!
//! Put a price on each held byte. If the first so many layers may hold `room` bytes in all, their FLOPs are at least
//! the sum of each one's cheapest FLOPs-plus-rent, less the rent of `room`. That holds for any price and any number of
//! layers; the prices at which a layer changes its mind give the best bounds.

use crate::estimator::cost::LayerCost;
use crate::estimator::scenario::Policy;

pub struct Bound(Vec<Priced>);

struct Priced {
    price: f64,
    /// The cheapest FLOPs-plus-rent of the layers before each position, up to the one where room is scarcest.
    sums: Vec<f64>,
    least: f64,
}

impl Bound {
    /// `room` gives the most that the layers before a position may hold.
    pub fn new(layers: &[Vec<(Policy, LayerCost)>], room: impl Fn(usize) -> f64) -> Self {
        let mut prices = Vec::new();
        let choices = || layers[layers.len() / 2].iter().map(|(_, choice)| choice);
        let mut from = choices().min_by(|a, b| a.recompute_flops.total_cmp(&b.recompute_flops));
        while let Some(present) = from {
            let rate =
                |to: &LayerCost| (to.recompute_flops - present.recompute_flops) / (present.held_bytes - to.held_bytes);
            from = choices().filter(|to| to.held_bytes < present.held_bytes).min_by(|a, b| rate(a).total_cmp(&rate(b)));
            let Some(price) = from.map(rate).filter(|&price| price > 0.0) else { continue };
            let (mut sums, mut least, mut scarcest) = (vec![0.0], f64::MIN, 0);
            for (position, choices) in (1..).zip(layers) {
                let cheapest = choices
                    .iter()
                    .map(|(_, choice)| choice.recompute_flops + price * choice.held_bytes)
                    .fold(f64::MAX, f64::min);
                sums.push(sums[position - 1] + cheapest);
                let here = sums[position] - price * room(position);
                if here > least {
                    (least, scarcest) = (here, position);
                }
            }
            sums.truncate(scarcest + 1);
            prices.push(Priced { price, sums, least });
        }
        Self(prices)
    }

    /// For the layers from `position` on, when `held` bytes are held before them.
    pub fn least_flops(&self, position: usize, held: f64) -> f64 {
        let at = |priced: &Priced| Some(priced.least - priced.sums.get(position)? + priced.price * held);
        self.0.iter().filter_map(at).fold(0.0, f64::max)
    }
}
