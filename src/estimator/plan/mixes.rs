//! The cheapest policy for each layer of one stage, by dynamic programming over the layers.
//!
//! All that the later layers need to know of the earlier ones is the bytes they hold and the masks they keep. So of
//! the partial plans, only those survive that no other beats in both memory and cost.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::bound::Bound;
use crate::estimator::cost::{LayerCost, MaskSet, Stage};
use crate::estimator::scenario::{Minimise, Policy};

/// The tie-break between policies that cost and hold the same: the earlier one wins.
const PREFERENCE: [Policy; Policy::ALL.len()] = {
    use Policy::*;
    [None, Full, KeepAttention, Mlp, Attention, KeepMatmuls, KeepAlternateMatmuls, CoreAttention]
};

/// Partial plans kept over all layers. Past this the search thins them evenly, and its plan fits but may not be least.
const MAX_PLANS: usize = 200_000;

#[derive(Clone, Copy)]
struct PartialPlan {
    price: f64,
    moved_bytes: f64,
    held_bytes: f64,
    /// The held bytes plus autocast's cached weights, which are freed when the forward pass ends.
    forward_held_bytes: f64,
    masks: MaskSet,
    parent: u32,
    policy: Policy,
}

struct Search<'a> {
    layers: Vec<Vec<(Policy, LayerCost)>>,
    head: LayerCost,
    /// The budget left beside the shared tensors, for each set of kept masks.
    budgets: &'a [f64],
}

/// The `allowed` policies with the lowest price, then the fewest bytes moved, that keep the stage within `budget`.
/// A plan of more than `most_price` is of no use to the caller, and may be missed.
pub fn cheapest(
    stage: &Stage,
    allowed: impl Fn(usize, Policy) -> bool,
    minimise: Minimise,
    budget: f64,
    most_price: f64,
) -> Option<Vec<Policy>> {
    if stage.floor_bytes() > budget {
        return None;
    }
    let mut layers: Vec<_> =
        (0..stage.layers.len()).map(|position| useful_choices(stage, position, minimise, &allowed)).collect();
    make_sums_exact(&mut layers);
    let (head, in_flight) = (stage.head_cost(), stage.in_flight);
    let of_newest = |masks| if in_flight > 1.0 { stage.unkept_mask_bytes(masks) } else { 0.0 };
    let left = |masks| budget - in_flight * stage.shared_bytes(masks) - of_newest(masks);
    let budgets: &[f64] = &(0..=stage.all_masks()).map(left).collect::<Vec<_>>();
    if in_flight == 1.0 {
        return Search { layers, head, budgets }.solve(most_price).map(|(_, policies)| policies);
    }

    // In a running pipeline the largest need of any layer adds to all that is held. So each need is tried as the limit.
    let excess = |choice: &LayerCost| choice.forward_need_bytes.max(choice.backward_need_bytes) - choice.held_bytes;
    let limits = layers
        .iter()
        .flatten()
        .map(|(_, choice)| excess(choice).max(excess(&head)))
        .unique_by(|&number| OrderedFloat(number))
        .collect::<Vec<_>>();
    // When a backward pass ends, one micro-batch fewer is held. This is the need that would allow as much beside them all.
    let at_end = budget - (budget - stage.end_of_backward_need().total()) * in_flight / (in_flight - 1.0);
    let under = |limit: f64| {
        let spread = |choice: LayerCost| LayerCost {
            held_bytes: in_flight * choice.held_bytes + choice.cached_bytes,
            cached_bytes: 0.0,
            forward_need_bytes: f64::MIN,
            backward_need_bytes: f64::MIN,
            ..choice
        };
        let within_limit = |choices: &Vec<(Policy, LayerCost)>| {
            choices
                .iter()
                .filter(|(_, choice)| excess(choice) <= limit)
                .map(|&(policy, choice)| (policy, spread(choice)))
                .collect()
        };
        Search {
            layers: layers.iter().map(within_limit).collect(),
            head: LayerCost { backward_need_bytes: limit.max(at_end), ..spread(head) },
            budgets,
        }
        .solve(most_price)
    };
    limits
        .into_iter()
        .filter_map(under)
        .reduce(|best, next| if next.0 < best.0 { next } else { best })
        .map(|(_, policies)| policies)
}

/// The policies that no other beats in every respect.
fn useful_choices(
    stage: &Stage,
    position: usize,
    minimise: Minimise,
    allowed: impl Fn(usize, Policy) -> bool,
) -> Vec<(Policy, LayerCost)> {
    let policies = PREFERENCE.into_iter().filter(|&policy| allowed(stage.layers[position], policy));
    let all: Vec<_> = policies.map(|policy| (policy, stage.layer_cost(position, policy, minimise))).collect();
    let no_worse = |a: &LayerCost, b: &LayerCost| {
        (a.price, a.moved_bytes) <= (b.price, b.moved_bytes)
            && a.held_bytes <= b.held_bytes
            && a.held_bytes + a.cached_bytes <= b.held_bytes + b.cached_bytes
            && a.forward_need_bytes <= b.forward_need_bytes
            && a.backward_need_bytes <= b.backward_need_bytes
            && a.masks & !b.masks == 0
    };
    let beaten = |index: usize| {
        let choice = &all[index].1;
        all.iter().enumerate().any(|(other, (_, rival))| {
            other != index && no_worse(rival, choice) && (other < index || !no_worse(choice, rival))
        })
    };
    (0..all.len()).filter(|&index| !beaten(index)).map(|index| all[index]).collect()
}

/// Rounds costs to a power of two at which their sums are exact, so that the order of layers cannot break a tie.
fn make_sums_exact(layers: &mut [Vec<(Policy, LayerCost)>]) {
    let total: f64 = layers.iter().flatten().map(|(_, choice)| choice.price).sum();
    let mut unit = 1.0;
    while total / unit > 2f64.powi(52) {
        unit *= 2.0;
    }
    layers.iter_mut().flatten().for_each(|(_, choice)| choice.price = (choice.price / unit).round() * unit);
}

/// What the layers from some position on can still need and cost, given the bytes that earlier layers hold.
#[derive(Clone, Copy)]
struct Outlook {
    /// Above this, no choice of policies fits.
    most: f64,
    /// Below these, every choice fits, so holding still less gains nothing.
    safe: f64,
    safe_forward: f64,
}

impl Search<'_> {
    fn budget_with_all_masks(&self) -> f64 {
        self.budgets[self.budgets.len() - 1]
    }

    fn outlooks(&self) -> Vec<Outlook> {
        let (widest, narrowest) = (self.budgets[0], self.budget_with_all_masks());
        // Plans are raised to `safe`, so it must never exceed `most`.
        let head = self.head.backward_need_bytes.max(self.head.forward_need_bytes);
        let mut later = Outlook {
            most: widest - head,
            safe: narrowest - head,
            safe_forward: narrowest - self.head.forward_need_bytes,
        };
        let mut outlooks = vec![later; self.layers.len() + 1];
        for (position, choices) in self.layers.iter().enumerate().rev() {
            let mut here = Outlook { most: f64::MIN, safe: f64::MAX, safe_forward: f64::MAX };
            for (_, choice) in choices {
                here.most = here.most.max((widest - choice.backward_need_bytes).min(later.most - choice.held_bytes));
                here.safe = here.safe.min(narrowest - choice.backward_need_bytes).min(later.safe - choice.held_bytes);
                here.safe_forward = here
                    .safe_forward
                    .min(narrowest - choice.forward_need_bytes)
                    .min(later.safe_forward - choice.held_bytes - choice.cached_bytes);
            }
            (outlooks[position], later) = (here, here);
        }
        outlooks
    }

    /// Searches under a price ceiling, which starts near the lower bound and rises. The first plan found is the
    /// cheapest.
    fn solve(&self, most_price: f64) -> Option<((f64, f64), Vec<Policy>)> {
        let outlooks = self.outlooks();
        if outlooks[0].most < 0.0 {
            return None;
        }
        let bound = Bound::new(&self.layers, |position| outlooks[position].most);
        let dearest = self.layers.iter().flatten().map(|(_, choice)| choice.price).fold(0.0, f64::max);
        let least = bound.least_price(0, 0.0);
        for layers in [0.0, 0.5, 2.0, 8.0, 4096.0] {
            let ceiling = most_price.min(least + layers * dearest);
            let found = self.solve_under(ceiling, &outlooks, &bound);
            if found.is_some() || ceiling == most_price {
                return found;
            }
        }
        None
    }

    fn solve_under(&self, ceiling: f64, outlooks: &[Outlook], bound: &Bound) -> Option<((f64, f64), Vec<Policy>)> {
        let start = PartialPlan {
            price: 0.0,
            moved_bytes: 0.0,
            held_bytes: 0.0,
            forward_held_bytes: 0.0,
            masks: 0,
            parent: 0,
            policy: Policy::None,
        };
        let mut plans = vec![vec![start]];
        for (choices, outlook) in self.layers.iter().zip(&outlooks[1..]) {
            let mut next = Vec::new();
            for &(policy, choice) in choices {
                let extended = (0..).zip(&plans[plans.len() - 1]).filter_map(|(parent, plan)| {
                    let masks = plan.masks | choice.masks;
                    let fits = plan.held_bytes + choice.backward_need_bytes <= self.budgets[masks]
                        && plan.forward_held_bytes + choice.forward_need_bytes <= self.budget_with_all_masks()
                        && plan.held_bytes + choice.held_bytes <= outlook.most;
                    fits.then(|| PartialPlan {
                        price: plan.price + choice.price,
                        moved_bytes: plan.moved_bytes + choice.moved_bytes,
                        held_bytes: (plan.held_bytes + choice.held_bytes).max(outlook.safe),
                        forward_held_bytes: (plan.forward_held_bytes + choice.held_bytes + choice.cached_bytes)
                            .max(outlook.safe_forward),
                        masks,
                        parent,
                        policy,
                    })
                });
                next = unbeaten(&next, extended);
            }
            next.retain(|plan| plan.price + bound.least_price(plans.len(), plan.held_bytes) <= ceiling * (1.0 + 1e-9));
            thin(&mut next, MAX_PLANS / self.layers.len());
            plans.push(next);
        }
        let fits = |plan: &&PartialPlan| {
            (plan.held_bytes + self.head.backward_need_bytes)
                .max(plan.forward_held_bytes + self.head.forward_need_bytes)
                <= self.budgets[plan.masks]
        };
        let mut plan = plans.last()?.iter().find(fits)?;
        let (cost, mut policies) = ((plan.price, plan.moved_bytes), vec![Policy::None; self.layers.len()]);
        for position in (0..policies.len()).rev() {
            policies[position] = plan.policy;
            plan = &plans[position][plan.parent as usize];
        }
        Some((cost, policies))
    }
}

/// Merges two lists that are in order of cost, and drops each plan that a cheaper one beats in memory too.
fn unbeaten(first: &[PartialPlan], second: impl Iterator<Item = PartialPlan>) -> Vec<PartialPlan> {
    let mut merged = Vec::with_capacity(2 * first.len());
    // The least memory seen so far: held, held in the forward pass, and masks.
    let mut least: Vec<(f64, f64, MaskSet)> = Vec::new();
    let (mut first, mut second) = (first.iter().copied().peekable(), second.peekable());
    loop {
        let order = |plan: &PartialPlan| (plan.price, plan.moved_bytes, plan.held_bytes);
        let from_first = first.peek().is_some_and(|one| second.peek().is_none_or(|other| order(one) <= order(other)));
        let Some(plan) = (if from_first { first.next() } else { second.next() }) else { return merged };
        let memory = (plan.held_bytes, plan.forward_held_bytes, plan.masks);
        let within = |a: &(f64, f64, MaskSet), b: &(f64, f64, MaskSet)| a.0 <= b.0 && a.1 <= b.1 && a.2 & !b.2 == 0;
        if !least.iter().any(|seen| within(seen, &memory)) {
            least.retain(|seen| !within(&memory, seen));
            least.push(memory);
            merged.push(plan);
        }
    }
}

/// Keeps the cheapest plan and the leanest, and an even share of those between.
fn thin(plans: &mut Vec<PartialPlan>, most: usize) {
    if plans.len() > most {
        let (stride, least) =
            (plans.len().div_ceil(most), plans.iter().map(|plan| plan.held_bytes).fold(f64::MAX, f64::min));
        let mut index = 0..;
        plans.retain(|plan| {
            index.next().is_some_and(|index: usize| index.is_multiple_of(stride)) || plan.held_bytes == least
        });
    }
}
