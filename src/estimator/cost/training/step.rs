//! The model's blocks, each walked once for each policy that is asked about.

use std::cell::OnceCell;

use itertools::Itertools;

use super::generation;
use super::gradients::Gradients;
use super::phases::{self, Held, Phase};
use super::tower::Tower;
use crate::estimator::cost::blocks;
use crate::estimator::cost::breakdown::MemoryPart;
use crate::estimator::cost::graph::{Dtype, Graph, Shape, Tensor, TokenSpan, Weights};
use crate::estimator::cost::time::{Rates, Time};
use crate::estimator::cost::walk::{self, Allocation, Holding, Profile, Region, Walked};
use crate::estimator::kernels::Kernels;
use crate::estimator::model::Mask;
use crate::estimator::scenario::{Policy, Scenario};
use crate::estimator::trainers;

/// TRL's `max_fwd_stash_size`.
const LEAVING_TENSORS: usize = 5;

/// A bit for each of a step's mask tensors.
pub type MaskSet = usize;

pub struct Step<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) kernels: Kernels,
    pub(super) gradients: Gradients,
    pub(super) rates: Option<Rates>,
    pub(super) embedding: Walked,
    pub(super) head: Walked,
    pub(super) tower: Option<Tower>,
    pub(super) phases: Vec<Phase>,
    /// What stays on the GPU from the first step on, beside the model's state.
    pub(super) standing: Vec<Held>,
    /// One for each kind of layer.
    kinds: Vec<LayerGraph>,
    /// The first layer, where it differs from its kind: its input needs no gradient, or something else counts with it.
    first: Option<LayerGraph>,
    /// Nothing before the first layer trains.
    has_frozen_input: bool,
    masks: Vec<(Mask, f64)>,
    position_table_bytes: f64,
}

struct LayerGraph {
    graph: Graph,
    profiles: [OnceCell<Profile>; Policy::ALL.len()],
    times: [OnceCell<Time>; Policy::ALL.len()],
}

#[derive(Debug, Clone, PartialEq)]
pub struct KeptTensor {
    pub name: String,
    pub shape: Shape,
    pub dtype: &'static str,
    pub bytes: f64,
}

impl<'a> Step<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let (span, layers, kernels) = (TokenSpan::whole(scenario), scenario.layers(), trainers::kernels(scenario));
        let (gradients, rates) = (Gradients::of(scenario, &kernels), Rates::of(scenario, &kernels));
        let describe = |layer, input_needs_gradient| LayerGraph {
            graph: blocks::layer(scenario, span, layer, input_needs_gradient),
            profiles: Default::default(),
            times: Default::default(),
        };
        let has_frozen_input =
            scenario.lora_rank.is_some() && !scenario.trained_tables.has_embedding() && !scenario.trains_tower();
        let kinds: Vec<LayerGraph> = layers.kinds().iter().map(|layer| describe(layer, true)).collect();
        let embedding = Walked::new(blocks::embedding(scenario, span, false), true, rates.as_ref());
        let tower = Tower::of(scenario, rates);

        let mut weights = embedding.graph.weights;
        (0..layers.len()).for_each(|layer| weights += kinds[layers.kind_of(layer)].graph.weights);
        tower.iter().for_each(|tower| weights += tower.weights);
        let span = TokenSpan { free_bytes: scenario.room_bytes() - weights.stored_bytes, ..span };
        let head = Walked::new(blocks::head(scenario, span), gradients.stay() || gradients.tied, rates.as_ref());
        weights +=
            if blocks::shares_table(scenario, true) { head.graph.weights_before_table } else { head.graph.weights };

        let mut standing = Vec::from_iter(kernels.keeps_unpacking_buffer.then(|| unpacking_buffer(&kinds)));
        standing.extend(generation::standing(scenario, &kernels, &weights));
        standing.extend(tower.as_ref().map(|tower| tower.pixels));
        Self {
            scenario,
            kernels,
            gradients,
            rates,
            phases: phases::of(scenario, &kernels, span, &weights, &head.profile),
            standing,
            first: (has_frozen_input || tower.is_some() || kernels.staging_buffers > 0)
                .then(|| describe(&layers[0], !has_frozen_input)),
            has_frozen_input,
            embedding,
            head,
            tower,
            kinds,
            masks: blocks::masks(scenario, span),
            position_table_bytes: blocks::position_table_bytes(scenario, span),
        }
    }

    /// Whether the phases before a micro-batch also come before one that is not the first of its step.
    pub(super) fn has_phases_within(&self) -> bool {
        !self.scenario.generates() || self.scenario.generates_within_step()
    }

    fn kind(&self, layer: usize) -> &LayerGraph {
        &self.kinds[self.scenario.layers().kind_of(layer)]
    }

    fn own(&self, layer: usize) -> Option<&LayerGraph> {
        self.first.as_ref().filter(|_| layer == 0)
    }

    /// transformers makes frozen embeddings need a gradient when it turns full checkpointing on.
    pub(super) fn graph(&self, layer: usize, policy: Policy) -> &Graph {
        &self.own(layer).filter(|_| policy != Policy::Full).unwrap_or(self.kind(layer)).graph
    }

    /// Layers of one class have the same tensors.
    pub fn class_of(&self, layer: usize, policy: Policy) -> (usize, Policy, bool) {
        (self.scenario.layers().kind_of(layer), policy, self.own(layer).is_some())
    }

    /// What the embeddings then keep follows from the first layer's policy, and so counts as that layer's. So do the
    /// buffers that offloaded inputs come back through.
    pub(super) fn kept_before(&self, layer: usize, policy: Policy) -> Vec<KeptTensor> {
        if layer > 0 || policy != Policy::Full {
            return Vec::new();
        }
        let mut more = Vec::new();
        if self.has_frozen_input {
            more = kept(&blocks::embedding(self.scenario, TokenSpan::whole(self.scenario), true), &Region::default());
            for counted in kept(&self.embedding.graph, &Region::default()) {
                if let Some(index) = more.iter().position(|tensor| *tensor == counted) {
                    more.remove(index);
                }
            }
        }
        let Tensor { shape, dtype, bytes, .. } = self.embedding.graph[self.embedding.graph.output];
        let buffer =
            || KeptTensor { name: "offloading: buffer for a layer's input".into(), shape, dtype: dtype.name(), bytes };
        more.extend(std::iter::repeat_with(buffer).take(if self.scenario.offload {
            self.kernels.staging_buffers
        } else {
            0
        }));
        more
    }

    /// A layer that lends its keys and values stores them again when it is replayed, and their history stays with them
    /// until the backward pass ends. So may the weights that were gathered for it.
    pub(super) fn left_by_replay(&self, layer: usize) -> f64 {
        let graph = &self.kind(layer).graph;
        let weights = if self.kernels.keeps_replayed_weights { graph.weights.gathered_bytes } else { 0.0 };
        weights + graph.lent_with_history().into_iter().map(|id| graph[id].bytes).sum::<f64>()
    }

    /// Offloaded activations stay on the GPU until so many more have been sent. This is the most that they take there.
    pub(super) fn leaving_bytes(&self) -> f64 {
        let of_kind = |LayerGraph { graph, .. }: &LayerGraph| {
            let saved = graph.ops.iter().flat_map(|op| graph.saved_activations(op)).dedup();
            let sizes: Vec<f64> = saved.map(|id| graph[id].bytes).collect();
            // The model's code holds the embeddings too, though the first layer has sent them.
            let embeddings = self.embedding.graph[self.embedding.graph.output].bytes;
            embeddings + sizes.windows(LEAVING_TENSORS).map(|window| window.iter().sum()).fold(0.0, f64::max)
        };
        self.kinds.iter().filter(|_| self.scenario.offload_activations).map(of_kind).fold(0.0, f64::max)
    }

    pub(super) fn largest_weight_bytes(&self) -> f64 {
        let graphs = self.kinds.iter().map(|kind| &kind.graph).chain([&self.embedding.graph]);
        let matrices = graphs.flat_map(|graph| {
            graph.parameters.iter().filter(|one| one.sides.is_some()).map(|one| graph[one.tensor].bytes)
        });
        matrices.fold(0.0, f64::max)
    }

    pub(super) fn weights(&self, layer: usize) -> &Weights {
        &self.kind(layer).graph.weights
    }

    pub(super) fn profile(&self, layer: usize, policy: Policy) -> &Profile {
        // The first layer may have profiles of its own, whichever graph it runs.
        self.own(layer).unwrap_or(self.kind(layer)).profiles[policy as usize].get_or_init(|| {
            let graph = self.graph(layer, policy);
            let region = Region::of_policy(graph, policy, self.scenario);
            let mut profile = walk::profile(graph, &region, self.gradients.stay(), self.rates.as_ref());
            for tensor in self.kept_before(layer, policy) {
                profile.held_bytes += tensor.bytes;
                profile.forward_peak_bytes += tensor.bytes;
                profile.backward_peak.kept += tensor.bytes;
            }
            match self.tower.as_ref().filter(|_| layer == 0) {
                Some(tower) => {
                    profile.forward_peak_bytes += tower.left_bytes(policy);
                    tower.added_to(profile, policy)
                }
                None => profile,
            }
        })
    }

    /// For every micro-batch of a step.
    pub(super) fn time(&self, layer: usize, policy: Policy) -> Time {
        *self.own(layer).unwrap_or(self.kind(layer)).times[policy as usize].get_or_init(|| {
            self.block_time(self.profile(layer, policy), self.weights(layer), || {
                self.profile(layer, Policy::None).forward_time
            })
        })
    }

    /// Each with its bytes.
    pub(super) fn masks(&self) -> impl Iterator<Item = (MaskSet, f64)> {
        self.masks.iter().enumerate().map(|(bit, &(_, bytes))| (1 << bit, bytes))
    }

    pub(super) fn all_masks(&self) -> MaskSet {
        (1 << self.masks.len()) - 1
    }

    pub(super) fn masks_kept_by(&self, layer: usize, profile: &Profile) -> MaskSet {
        let kept = self.scenario.layers()[layer].shared_mask().filter(|_| profile.keeps_mask);
        self.masks.iter().position(|(mask, _)| Some(*mask) == kept).map_or(0, |bit| 1 << bit)
    }

    /// The position tables and these masks.
    pub(super) fn shared_bytes(&self, kept: MaskSet) -> f64 {
        self.position_table_bytes
            + self.masks().filter(|(mask, _)| kept & mask != 0).map(|(_, bytes)| bytes).sum::<f64>()
    }

    pub fn kept_by_layer(&self, layer: usize, policy: Policy) -> Vec<KeptTensor> {
        let graph = self.graph(layer, policy);
        let bytes = self.tower.as_ref().filter(|_| layer == 0).map_or(0.0, |tower| tower.held_bytes(policy));
        let name = "vision tower: all that its layers keep".into();
        let of_tower = Vec::from_iter((bytes > 0.0).then_some(KeptTensor {
            name,
            shape: [1.0, 1.0, bytes],
            dtype: "8-bit",
            bytes,
        }));
        [of_tower, self.kept_before(layer, policy), kept(graph, &Region::of_policy(graph, policy, self.scenario))]
            .concat()
    }

    pub fn kept_by_ends(&self) -> Vec<KeptTensor> {
        [&self.embedding.graph, &self.head.graph]
            .into_iter()
            .flat_map(|graph| kept(graph, &Region::of_loss(graph)))
            .collect()
    }
}

/// Unsloth makes it once, for the largest matrix.
fn unpacking_buffer(kinds: &[LayerGraph]) -> Held {
    let matrices = kinds.iter().flat_map(|kind| &kind.graph.parameters).filter_map(|weight| weight.sides);
    let bytes = matrices.map(|[rows, columns]| rows * columns * Dtype::Half.bytes()).fold(0.0, f64::max);
    Held::new(MemoryPart::Working, "buffer that 4-bit matrices are unpacked into", bytes)
}

fn kept(graph: &Graph, region: &Region) -> Vec<KeptTensor> {
    let listed = |Allocation { tensor, content, bytes, .. }| {
        let Tensor { module, name, shape, dtype, .. } = graph[tensor];
        let ending = if content == Holding::Value { "" } else { " (around its scatter)" };
        KeptTensor { name: format!("{module}: {name}{ending}"), shape, dtype: dtype.name(), bytes }
    };
    walk::kept(graph, region).into_iter().map(listed).collect()
}
