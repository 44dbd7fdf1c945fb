//! A vision tower's work on the images of a micro-batch.
//!
//! Trainers have one switch for the checkpoints of both models. So the tower follows the language model's first layer, and
//! what it keeps and costs counts as that layer's.

use std::cell::OnceCell;

use super::phases::Held;
use crate::estimator::cost::blocks;
use crate::estimator::cost::breakdown::{MemoryBreakdown, MemoryPart, first_highest};
use crate::estimator::cost::graph::{Dtype, Graph, TokenSpan, Weights};
use crate::estimator::cost::time::Rates;
use crate::estimator::cost::walk::{self, Profile, Region};
use crate::estimator::scenario::{Policy, Scenario};

pub struct Tower {
    run: Scenario,
    rates: Option<Rates>,
    pub trains: bool,
    /// A layer that attends to the whole image, and one with windows if it has any.
    pub graphs: Vec<Graph>,
    /// Each layer's place among those.
    pub layers: Vec<usize>,
    /// Of its layers, if they train. If not, they are among the embedding's.
    pub weights: Weights,
    pub pixels: Held,
    /// For each policy.
    profiles: [OnceCell<Vec<Profile>>; Policy::ALL.len()],
}

impl Tower {
    pub fn of(scenario: &Scenario, rates: Option<Rates>) -> Option<Self> {
        let (vision, run, trains) = (scenario.vision()?, scenario.of_tower()?, scenario.train_tower);
        let whole = TokenSpan { evaluates: !trains, ..TokenSpan::whole(&run) };
        let in_windows = |size: f64| TokenSpan {
            sequences: whole.sequences * (whole.queries / size).ceil(),
            queries: size,
            ..whole
        };
        let describe = |span| {
            let mut graph = blocks::layer(&run, span, &run.layers()[0], trains);
            graph.tensors.iter_mut().for_each(|tensor| tensor.module = "vision tower");
            // No mask hides any pair of patches.
            graph.visited_share = 1.0;
            graph
        };
        let graphs: Vec<Graph> = [whole].into_iter().chain(vision.window(0).map(in_windows)).map(describe).collect();
        let layers: Vec<usize> = (0..run.layers().len()).map(|layer| vision.window(layer).is_some().into()).collect();
        let mut weights = Weights::default();
        layers.iter().filter(|_| trains).for_each(|&kind| weights += graphs[kind].weights);
        // Trainer moves all the micro-batches of a step to the GPU first, and its loader one more.
        let batches = scenario.gradient_accumulation + 1.0;
        let values = batches * whole.sequences * whole.queries * vision.values_per_patch();
        let pixels = Held::new(MemoryPart::Working, "pixels of a step's images", values * Dtype::Fp32.bytes())
            .in_tensors(batches.min(64.0) as usize);
        let weights = Weights { parameters: 0.0, active_parameters: 0.0, ..weights };
        Some(Self { run, rates, trains, graphs, layers, weights, pixels, profiles: Default::default() })
    }

    /// Only a checkpoint around each layer reaches the tower.
    fn policy(&self, first_layers: Policy) -> Policy {
        if self.trains && first_layers.spans_layer() { first_layers } else { Policy::None }
    }

    pub fn region(&self, graph: &Graph, first_layers: Policy) -> Region {
        Region::of_policy(graph, self.policy(first_layers), &self.run)
    }

    /// One for each layer.
    fn profiles(&self, first_layers: Policy) -> impl Iterator<Item = &Profile> {
        let of_graph = |graph| walk::profile(graph, &self.region(graph, first_layers), false, self.rates.as_ref());
        let cell = &self.profiles[self.policy(first_layers) as usize];
        let kinds = cell.get_or_init(|| self.graphs.iter().map(of_graph).collect());
        self.layers.iter().map(|&kind| &kinds[kind])
    }

    pub fn held_bytes(&self, first_layers: Policy) -> f64 {
        self.profiles(first_layers).map(|profile| profile.held_bytes).sum()
    }

    /// The first layer's profile, with the tower's work before it.
    pub fn added_to(&self, mut sum: Profile, first_layers: Policy) -> Profile {
        for own in self.profiles(first_layers) {
            sum.held_bytes += own.held_bytes;
            sum.cached_bytes += own.cached_bytes;
            sum.backward_peak.kept += own.held_bytes;
            sum.forward.add(&own.forward, 1.0);
            sum.recompute.add(&own.recompute, 1.0);
            sum.backward_flops += own.backward_flops;
            sum.rescoring_flops += own.rescoring_flops;
            sum.forward_time = sum.forward_time + own.forward_time;
            sum.backward_time = sum.backward_time + own.backward_time;
            sum.rebuilt_bytes += own.rebuilt_bytes;
            sum.offloaded_bytes += own.offloaded_bytes;
        }
        sum
    }

    /// All that it holds when its forward pass ends.
    pub fn left_bytes(&self, first_layers: Policy) -> f64 {
        self.profiles(first_layers).map(|profile| profile.held_bytes + profile.cached_bytes).sum()
    }

    /// The highest points of its forward pass and of its backward pass, beside the model's state.
    pub fn needs(&self, first_layers: Policy) -> [MemoryBreakdown; 2] {
        let (mut held, mut cached, mut needs) = (0.0, 0.0, [Vec::new(), Vec::new()]);
        for profile in self.profiles(first_layers) {
            let (before, peak) =
                (MemoryBreakdown::default().with(MemoryPart::Activations, held), profile.backward_peak);
            needs[0].push(
                before.with(MemoryPart::Activations, cached).with(MemoryPart::Working, profile.forward_peak_bytes),
            );
            let own = before.with(MemoryPart::Activations, peak.kept).with(MemoryPart::Working, peak.working);
            needs[1].push(own.with(MemoryPart::Gradients, peak.gradients));
            (held, cached) = (held + profile.held_bytes, cached + profile.cached_bytes);
        }
        needs.map(|all| first_highest(all, MemoryBreakdown::total).unwrap_or_default())
    }
}
