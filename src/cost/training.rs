//! A training step: the model's blocks, each walked once for each policy that is asked about.

use std::cell::OnceCell;

use super::builder::Span;
use super::estimate::{Estimate, KeptTensor};
use super::graph::Graph;
use super::region::Region;
use super::stage::Stage;
use super::time::{HOST_LINK_GB_PER_S, Rates, Time};
use super::walk::{self, Profile};
use super::weights::Weights;
use super::{Mix, Moment, blocks};
use crate::model::LayerKind;
use crate::quantity::GB;
use crate::scenario::{Policy, Scenario, Stack};

pub struct Step<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) embedding: (Graph, Profile),
    pub(super) head: (Graph, Profile),
    /// One for each kind of layer.
    kinds: Vec<Layer>,
    kind_of: Vec<usize>,
    /// Under LoRA nothing before the first layer trains, so its input needs no gradient.
    frozen_first: Option<Layer>,
    /// The masks of the layers without a window and of those with one.
    pub(super) masks: [f64; 2],
    pub(super) position_tables: f64,
}

struct Layer {
    kind: LayerKind,
    graph: Graph,
    profiles: [OnceCell<Profile>; Policy::ALL.len()],
}

impl<'a> Step<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let span = Span::whole(scenario);
        let describe = |kind, input_needs_gradient| Layer {
            kind,
            graph: blocks::layer(scenario, span, kind, input_needs_gradient),
            profiles: Default::default(),
        };
        let (distinct, kind_of) = scenario.model.distinct_layers();
        let mut masks = [0.0; 2];
        for kind in &distinct {
            masks[usize::from(kind.window.is_some())] = blocks::mask_bytes(scenario, span, kind.window);
        }
        let walked = |graph: Graph, gradients_stay| {
            let profile = walk::profile(&graph, &Region::of_loss(&graph), gradients_stay);
            (graph, profile)
        };
        Self {
            scenario,
            embedding: walked(blocks::embedding(scenario, span, false), true),
            head: walked(blocks::head(scenario, span), gradients_stay(scenario) || head_is_embedding(scenario)),
            frozen_first: scenario.training.lora.map(|_| describe(scenario.model.layers[0], false)),
            kinds: distinct.into_iter().map(|kind| describe(kind, true)).collect(),
            kind_of,
            masks,
            position_tables: blocks::position_table_bytes(scenario, span),
        }
    }

    fn layer(&self, index: usize, policy: Policy) -> &Layer {
        let frozen = self.frozen_first.as_ref().filter(|_| index == 0 && policy != Policy::Full);
        frozen.unwrap_or(&self.kinds[self.kind_of[index]])
    }

    /// transformers makes frozen embeddings need a gradient when it turns full checkpointing on. What they then keep
    /// follows from the first layer's policy, and so counts as that layer's.
    fn kept_before(&self, index: usize, policy: Policy) -> Vec<KeptTensor> {
        let Self { scenario, frozen_first, .. } = self;
        if index > 0 || policy != Policy::Full || frozen_first.is_none() {
            return Vec::new();
        }
        kept(&blocks::embedding(scenario, Span::whole(scenario), true), &Region::default())
    }

    pub(super) fn weights(&self, index: usize) -> &Weights {
        &self.kinds[self.kind_of[index]].graph.weights
    }

    pub(super) fn mask_index(&self, index: usize) -> usize {
        usize::from(self.kinds[self.kind_of[index]].kind.window.is_some())
    }

    pub(super) fn profile(&self, index: usize, policy: Policy) -> &Profile {
        // Under LoRA the first layer has profiles of its own, whichever graph it runs.
        self.layer(index, Policy::None).profiles[policy as usize].get_or_init(|| {
            let (scenario, graph) = (self.scenario, &self.layer(index, policy).graph);
            let mut profile =
                walk::profile(graph, &Region::of_policy(graph, policy, scenario), gradients_stay(scenario));
            for tensor in self.kept_before(index, policy) {
                profile.held += tensor.bytes;
                profile.forward_peak += tensor.bytes;
                profile.backward_peak.kept += tensor.bytes;
            }
            profile
        })
    }

    pub fn stages(&self) -> Vec<Stage<'_>> {
        (0..self.scenario.layout.pipeline as usize).map(|rank| Stage::new(self, rank)).collect()
    }

    pub fn estimate(&self, policies: &[Policy]) -> Estimate {
        self.estimate_on(&self.stages(), policies)
    }

    pub fn estimate_on(&self, stages: &[Stage], policies: &[Policy]) -> Estimate {
        let scenario = self.scenario;
        let mut weights = self.embedding.0.weights;
        weights += blocks::head_counted_once(scenario, &self.head.0);
        (0..policies.len()).for_each(|index| weights += *self.weights(index));
        let mut estimate =
            Estimate::new(scenario, weights, stages.iter().map(|stage| stage.memory(policies)).collect());

        let share = 1.0 / scenario.layout.gpus_per_micro_batch();
        let (mut executed, mut traffic) = (0.0, 0.0);
        let layers = policies.iter().enumerate().map(|(index, &policy)| self.profile(index, policy));
        for profile in layers.chain([&self.embedding.1, &self.head.1]) {
            estimate.forward.add(&profile.forward, share);
            estimate.recompute.add(&profile.recompute, share);
            estimate.backward += profile.backward * share;
            estimate.rebuilt += profile.rebuilt;
            estimate.offloaded += profile.offloaded;
            executed += profile.executed * share;
            traffic += profile.traffic;
        }
        estimate.time = Rates::of(scenario).map(|rates| {
            let (stages, micro_batches) = (scenario.layout.pipeline, scenario.training.accumulation);
            let copies = 2.0 * estimate.offloaded / (HOST_LINK_GB_PER_S * GB);
            let one = Time { arithmetic: executed / rates.flops, traffic: (traffic / rates.bytes + copies) / stages };
            let mut step = one.times(micro_batches + (stages - 1.0) / scenario.layout.virtual_stages);
            // The update reads and writes its state and the weights that train, and reads their gradients.
            let updated =
                if weights.optimizer > 0.0 { 2.0 * weights.optimizer + 3.0 * weights.stored_gradients } else { 0.0 };
            step.traffic += updated / stages / rates.bytes;
            step
        });
        estimate
    }

    /// The memory at each moment of a step, on one stage.
    pub fn timeline(&self, stage: usize, policies: &[Policy]) -> Vec<(Moment, Mix)> {
        let mut moments = Vec::new();
        Stage::new(self, stage).timeline(policies, &mut |moment, mix| moments.push((moment, mix)));
        moments
    }

    pub fn kept_by_layer(&self, index: usize, policy: Policy) -> Vec<KeptTensor> {
        let graph = &self.layer(index, policy).graph;
        let mut tensors = self.kept_before(index, policy);
        tensors.extend(kept(graph, &Region::of_policy(graph, policy, self.scenario)));
        tensors
    }

    pub fn kept_by_ends(&self) -> Vec<KeptTensor> {
        [&self.embedding.0, &self.head.0].into_iter().flat_map(|graph| kept(graph, &Region::of_loss(graph))).collect()
    }
}

fn kept(graph: &Graph, region: &Region) -> Vec<KeptTensor> {
    walk::kept_tensors(graph, region).into_iter().map(|id| (&graph[id]).into()).collect()
}

/// Gradients are there from the start after an earlier micro-batch, and in Megatron-LM's buffers.
pub(super) fn gradients_resident(scenario: &Scenario) -> bool {
    scenario.training.accumulation > 1.0 || scenario.stack == Stack::Megatron
}

pub(super) fn gradients_sharded(scenario: &Scenario) -> bool {
    scenario.layout.zero_stage >= 2 && scenario.layout.replicas() > 1.0
}

/// Sharded gradients wait at full size until their layer is done.
fn gradients_stay(scenario: &Scenario) -> bool {
    !gradients_resident(scenario) || gradients_sharded(scenario)
}

/// In a pipeline, the last stage has its own copy of a tied table.
pub(super) fn head_is_embedding(scenario: &Scenario) -> bool {
    scenario.model.tied_embeddings && scenario.layout.pipeline == 1.0
}
