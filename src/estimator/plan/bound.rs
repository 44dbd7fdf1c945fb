//! A lower bound on the price of the remaining layers, which spares the search most partial plans.
//!
//! Charge a rent for each held byte. If the first so many layers may hold `room` bytes in all, their price is at least
//! the sum of each one's lowest price plus rent, less the rent of `room`. That holds for any rent and any number of
//! layers; the rents at which a layer changes its mind give the best bounds.

use crate::estimator::cost::LayerCost;
use crate::estimator::scenario::Policy;

pub struct Bound(Vec<Rented>);

struct Rented {
    rent: f64,
    /// The lowest price plus rent of the layers before each position, up to the one where room is scarcest.
    sums: Vec<f64>,
    least: f64,
}

impl Bound {
    /// `room` gives the most that the layers before a position may hold.
    pub fn new(layers: &[Vec<(Policy, LayerCost)>], room: impl Fn(usize) -> f64) -> Self {
        let mut rents = Vec::new();
        let choices = || layers[layers.len() / 2].iter().map(|(_, choice)| choice);
        let mut from = choices().min_by(|a, b| a.price.total_cmp(&b.price));
        while let Some(present) = from {
            let rate = |to: &LayerCost| (to.price - present.price) / (present.held_bytes - to.held_bytes);
            from = choices().filter(|to| to.held_bytes < present.held_bytes).min_by(|a, b| rate(a).total_cmp(&rate(b)));
            let Some(rent) = from.map(rate).filter(|&rent| rent > 0.0) else { continue };
            let (mut sums, mut least, mut scarcest) = (vec![0.0], f64::MIN, 0);
            for (position, choices) in (1..).zip(layers) {
                let cheapest =
                    choices.iter().map(|(_, choice)| choice.price + rent * choice.held_bytes).fold(f64::MAX, f64::min);
                sums.push(sums[position - 1] + cheapest);
                let here = sums[position] - rent * room(position);
                if here > least {
                    (least, scarcest) = (here, position);
                }
            }
            sums.truncate(scarcest + 1);
            rents.push(Rented { rent, sums, least });
        }
        Self(rents)
    }

    /// A lower bound on the price of the layers from `position` on, when the earlier layers hold `held` bytes.
    pub fn least_price(&self, position: usize, held: f64) -> f64 {
        let at = |rented: &Rented| Some(rented.least - rented.sums.get(position)? + rented.rent * held);
        self.0.iter().filter_map(at).fold(0.0, f64::max)
    }
}
