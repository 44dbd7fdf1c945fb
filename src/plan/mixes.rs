//! The cheapest policy for each layer of one stage, by dynamic programming over the layers.
//!
//! All that the later layers need to know of the earlier ones is the bytes they hold and the masks they keep. So of
//! the partial plans, only those survive that no other beats in both memory and cost.

use super::bound::Bound;
use crate::cost::{Choice, Stage};
use crate::scenario::Policy;

/// Of policies that cost and hold the same, the earlier one is taken.
const PREFERENCE: [Policy; 7] = {
    use Policy::*;
    [None, Full, KeepAttention, Mlp, Attention, KeepMatmuls, CoreAttention]
};

/// Partial plans kept over all layers. Past this the search thins them evenly, and its plan fits but may not be least.
const MAX_PLANS: usize = 200_000;

#[derive(Clone, Copy)]
struct Partial {
    flops: f64,
    moved: f64,
    held: f64,
    /// With autocast's cached weights, which count only until the forward pass ends.
    forward_held: f64,
    masks: usize,
    parent: u32,
    policy: Policy,
}

struct Problem {
    layers: Vec<Vec<(Policy, Choice)>>,
    head: Choice,
    /// The budget left beside the shared tensors, for each set of kept masks.
    budgets: [f64; 4],
}

/// The policies with the fewest FLOPs, then the fewest bytes moved, that keep the stage within `budget`.
/// A plan of more than `most_flops` is of no use to the caller, and may be missed.
pub fn cheapest(stage: &Stage, budget: f64, most_flops: f64) -> Option<Vec<Policy>> {
    if stage.floor() > budget {
        return None;
    }
    let mut layers: Vec<_> = (0..stage.layers.len()).map(|position| useful_choices(stage, position)).collect();
    make_sums_exact(&mut layers);
    let (head, in_flight) = (stage.head_choice(), stage.in_flight);
    let budgets = [0, 1, 2, 3].map(|masks| budget - in_flight * stage.shared(masks));
    if in_flight == 1.0 {
        return Problem { layers, head, budgets }.solve(most_flops).map(|(_, policies)| policies);
    }

    // In a running pipeline the largest need comes on top of all that is held, so try each as a limit on the others.
    let excess = |choice: &Choice| choice.forward_need.max(choice.backward_need) - choice.held;
    let mut limits: Vec<f64> = Vec::new();
    for limit in layers.iter().flatten().map(|(_, choice)| excess(choice).max(excess(&head))) {
        if !limits.contains(&limit) {
            limits.push(limit);
        }
    }
    let under = |limit: f64| {
        let spread = |choice: Choice| Choice {
            held: in_flight * choice.held,
            cached: 0.0,
            forward_need: f64::MIN,
            backward_need: f64::MIN,
            ..choice
        };
        let allowed = |choices: &Vec<(Policy, Choice)>| {
            choices
                .iter()
                .filter(|(_, choice)| excess(choice) <= limit)
                .map(|&(policy, choice)| (policy, spread(choice)))
                .collect()
        };
        Problem {
            layers: layers.iter().map(allowed).collect(),
            head: Choice { backward_need: limit, ..spread(head) },
            budgets,
        }
        .solve(most_flops)
    };
    limits
        .into_iter()
        .filter_map(under)
        .reduce(|best, next| if next.0 < best.0 { next } else { best })
        .map(|(_, policies)| policies)
}

fn useful_choices(stage: &Stage, position: usize) -> Vec<(Policy, Choice)> {
    let all = PREFERENCE.map(|policy| (policy, stage.choice(position, policy)));
    let no_worse = |a: &Choice, b: &Choice| {
        (a.flops, a.moved) <= (b.flops, b.moved)
            && a.held <= b.held
            && a.held + a.cached <= b.held + b.cached
            && a.forward_need <= b.forward_need
            && a.backward_need <= b.backward_need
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
fn make_sums_exact(layers: &mut [Vec<(Policy, Choice)>]) {
    let total: f64 = layers.iter().flatten().map(|(_, choice)| choice.flops).sum();
    let mut unit = 1.0;
    while total / unit > 2f64.powi(52) {
        unit *= 2.0;
    }
    layers.iter_mut().flatten().for_each(|(_, choice)| choice.flops = (choice.flops / unit).round() * unit);
}

/// For the layers from some point on, in terms of the bytes held before them.
#[derive(Clone, Copy)]
struct Outlook {
    /// Above this, no choice of policies fits.
    most: f64,
    /// Below these, every choice fits, so holding still less gains nothing.
    safe: f64,
    safe_forward: f64,
}

impl Problem {
    fn outlooks(&self) -> Vec<Outlook> {
        let (widest, narrowest) = (self.budgets[0], self.budgets[3]);
        // Plans are raised to `safe`, so it must never exceed `most`.
        let head = self.head.backward_need.max(self.head.forward_need);
        let mut later =
            Outlook { most: widest - head, safe: narrowest - head, safe_forward: narrowest - self.head.forward_need };
        let mut outlooks = vec![later; self.layers.len() + 1];
        for (position, choices) in self.layers.iter().enumerate().rev() {
            let mut here = Outlook { most: f64::MIN, safe: f64::MAX, safe_forward: f64::MAX };
            for (_, choice) in choices {
                here.most = here.most.max((widest - choice.backward_need).min(later.most - choice.held));
                here.safe = here.safe.min(narrowest - choice.backward_need).min(later.safe - choice.held);
                here.safe_forward = here
                    .safe_forward
                    .min(narrowest - choice.forward_need)
                    .min(later.safe_forward - choice.held - choice.cached);
            }
            (outlooks[position], later) = (here, here);
        }
        outlooks
    }

    /// Searches under a ceiling on the FLOPs that starts near their lower bound. A plan found under it is the least.
    fn solve(&self, most_flops: f64) -> Option<((f64, f64), Vec<Policy>)> {
        let outlooks = self.outlooks();
        if outlooks[0].most < 0.0 {
            return None;
        }
        let bound = Bound::new(&self.layers, &|position| outlooks[position].most);
        let dearest = self.layers.iter().flatten().map(|(_, choice)| choice.flops).fold(0.0, f64::max);
        let least = bound.least_flops(0, 0.0);
        for layers in [0.0, 0.5, 2.0, 8.0, 4096.0] {
            let ceiling = most_flops.min(least + layers * dearest);
            let found = self.solve_under(ceiling, &outlooks, &bound);
            if found.is_some() || ceiling == most_flops {
                return found;
            }
        }
        None
    }

    fn solve_under(&self, ceiling: f64, outlooks: &[Outlook], bound: &Bound) -> Option<((f64, f64), Vec<Policy>)> {
        let start =
            Partial { flops: 0.0, moved: 0.0, held: 0.0, forward_held: 0.0, masks: 0, parent: 0, policy: Policy::None };
        let mut plans = vec![vec![start]];
        for (choices, outlook) in self.layers.iter().zip(&outlooks[1..]) {
            let mut next = Vec::new();
            for &(policy, choice) in choices {
                let extended = (0..).zip(&plans[plans.len() - 1]).filter_map(|(parent, plan)| {
                    let masks = plan.masks | choice.masks;
                    let fits = plan.held + choice.backward_need <= self.budgets[masks]
                        && plan.forward_held + choice.forward_need <= self.budgets[3]
                        && plan.held + choice.held <= outlook.most;
                    fits.then(|| Partial {
                        flops: plan.flops + choice.flops,
                        moved: plan.moved + choice.moved,
                        held: (plan.held + choice.held).max(outlook.safe),
                        forward_held: (plan.forward_held + choice.held + choice.cached).max(outlook.safe_forward),
                        masks,
                        parent,
                        policy,
                    })
                });
                next = unbeaten(&next, extended);
            }
            next.retain(|plan| plan.flops + bound.least_flops(plans.len(), plan.held) <= ceiling * (1.0 + 1e-9));
            thin(&mut next, MAX_PLANS / self.layers.len());
            plans.push(next);
        }
        let fits = |plan: &&Partial| {
            (plan.held + self.head.backward_need).max(plan.forward_held + self.head.forward_need)
                <= self.budgets[plan.masks]
        };
        let mut plan = plans.last()?.iter().find(fits)?;
        let (cost, mut policies) = ((plan.flops, plan.moved), vec![Policy::None; self.layers.len()]);
        for position in (0..policies.len()).rev() {
            policies[position] = plan.policy;
            plan = &plans[position][plan.parent as usize];
        }
        Some((cost, policies))
    }
}

/// Merges two lists that are in order of cost, and drops each plan that a cheaper one beats in memory too.
fn unbeaten(first: &[Partial], second: impl Iterator<Item = Partial>) -> Vec<Partial> {
    let mut merged = Vec::with_capacity(2 * first.len());
    // The least memory seen so far: held, held in the forward pass, and masks.
    let mut least: Vec<(f64, f64, usize)> = Vec::new();
    let (mut first, mut second) = (first.iter().copied().peekable(), second.peekable());
    loop {
        let order = |plan: &Partial| (plan.flops, plan.moved, plan.held);
        let from_first = first.peek().is_some_and(|one| second.peek().is_none_or(|other| order(one) <= order(other)));
        let Some(plan) = (if from_first { first.next() } else { second.next() }) else { return merged };
        let memory = (plan.held, plan.forward_held, plan.masks);
        let within = |a: &(f64, f64, usize), b: &(f64, f64, usize)| a.0 <= b.0 && a.1 <= b.1 && a.2 & !b.2 == 0;
        if !least.iter().any(|seen| within(seen, &memory)) {
            least.retain(|seen| !within(&memory, seen));
            least.push(memory);
            merged.push(plan);
        }
    }
}

/// Keeps the cheapest plan and the leanest, and an even share of those between.
fn thin(plans: &mut Vec<Partial>, most: usize) {
    if plans.len() > most {
        let (stride, least) = (plans.len().div_ceil(most), plans.iter().map(|plan| plan.held).fold(f64::MAX, f64::min));
        let mut index = 0..;
        plans
            .retain(|plan| index.next().is_some_and(|index: usize| index.is_multiple_of(stride)) || plan.held == least);
    }
}
