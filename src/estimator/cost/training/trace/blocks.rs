//! A stage's blocks, each kind of them walked once.

use crate::estimator::cost::training::tower::Tower;
use std::rc::Rc;

use itertools::Itertools;

use super::events::{Content, Request};
use super::tracer::Visit;
use crate::estimator::cost::blocks::shares_table;
use crate::estimator::cost::breakdown::MemoryPart;
use crate::estimator::cost::graph::{Graph, Parameter, Weights};
use crate::estimator::cost::training::gradients::Arrival;
use crate::estimator::cost::training::stage::Stage;
use crate::estimator::cost::training::step::Step;
use crate::estimator::cost::walk::{self, BlockTrace, Region};
use crate::estimator::kernels::Sharding;
use crate::estimator::scenario::Policy;

pub struct Block<'a> {
    pub graph: &'a Graph,
    /// Without a table that another block has.
    pub weights: &'a Weights,
    parameters: &'a [Parameter],
    is_head: bool,
    walked: BlockTrace,
    /// A step's first micro-batch keeps the gradients that the others add to.
    walked_first: Option<BlockTrace>,
}

impl<'a> Block<'a> {
    fn new(step: &Step, graph: &'a Graph, region: &Region, gradients_stay: bool) -> Self {
        let Weights { stored_gradient_bytes, full_gradient_bytes, .. } = graph.weights;
        let stays_as_made = step.gradients.whole || stored_gradient_bytes == full_gradient_bytes;
        let first_differs = step.gradients.arrival == Arrival::Accumulated
            && step.kernels.sharding != Sharding::DeepSpeed
            && stays_as_made
            && !gradients_stay;
        Self {
            graph,
            weights: &graph.weights,
            parameters: &graph.parameters,
            is_head: false,
            walked: walk::trace(graph, region, gradients_stay),
            walked_first: first_differs.then(|| walk::trace(graph, region, true)),
        }
    }

    /// A frozen tower's weights are among the embedding's.
    fn of_tower(tower: &Tower, graph: &'a Graph, policy: Policy) -> Self {
        Self {
            graph,
            weights: &graph.weights,
            parameters: if tower.trains { &graph.parameters } else { &[] },
            is_head: false,
            walked: walk::trace(graph, &tower.region(graph, policy), false),
            walked_first: None,
        }
    }

    pub fn visit(&self, is_first: bool) -> Visit<'a, '_> {
        Visit::of(self.graph, self.walked_first.as_ref().filter(|_| is_first).unwrap_or(&self.walked), self.is_head)
    }

    pub fn for_each_weight(
        &self,
        part: MemoryPart,
        bytes: fn(&Parameter) -> f64,
    ) -> impl Iterator<Item = Request<'a>> + use<'a> {
        let graph = self.graph;
        self.parameters.iter().map(move |one| Request::new(part, Content::OfWeight(graph, one.tensor), bytes(one)))
    }
}

pub struct Layer<'a> {
    /// In the model, and in the stage.
    pub index: usize,
    pub position: usize,
    pub policy: Policy,
    pub block: Rc<Block<'a>>,
}

pub struct Blocks<'a> {
    pub embedding: Option<Block<'a>>,
    /// The vision tower's layers.
    pub tower: Vec<Rc<Block<'a>>>,
    pub layers: Vec<Layer<'a>>,
    pub head: Option<Block<'a>>,
}

impl<'a> Blocks<'a> {
    pub fn of(step: &'a Step, stage: &Stage, policies: &[Policy]) -> Self {
        let gradients = step.gradients;
        let class = |index: usize| step.class_of(index, policies[index]);
        let mut layers: Vec<Layer> = Vec::with_capacity(stage.layers.len());
        for (position, &index) in stage.layers.iter().enumerate() {
            let policy = policies[index];
            let alike = layers.iter().rfind(|other| class(other.index) == class(index));
            let block = alike.map(|other| other.block.clone()).unwrap_or_else(|| {
                let graph = step.graph(index, policy);
                Rc::new(Block::new(step, graph, &Region::of_policy(graph, policy, step.scenario), gradients.stay()))
            });
            layers.push(Layer { index, position, policy, block });
        }
        let end = |graph, gradients_stay| Block::new(step, graph, &Region::of_loss(graph), gradients_stay);
        let head = stage.has_head.then(|| {
            let mut head = Block { is_head: true, ..end(&step.head.graph, gradients.stay() || gradients.tied) };
            if shares_table(step.scenario, stage.has_embedding) {
                head.weights = &head.graph.weights_before_table;
                head.parameters = &head.parameters[..head.parameters.len() - 1];
            }
            head
        });
        let tower = step.tower.iter().filter(|_| stage.has_embedding).flat_map(|tower| {
            let kinds: Vec<_> =
                tower.graphs.iter().map(|graph| Rc::new(Block::of_tower(tower, graph, policies[0]))).collect();
            tower.layers.iter().map(move |&kind| kinds[kind].clone())
        });
        Self {
            embedding: stage.has_embedding.then(|| end(&step.embedding.graph, true)),
            tower: tower.collect(),
            layers,
            head,
        }
    }

    /// With one layer of each kind.
    pub fn distinct(self) -> Self {
        Self { layers: self.layers.into_iter().unique_by(|layer| Rc::as_ptr(&layer.block)).collect(), ..self }
    }

    pub fn all(&self) -> impl Iterator<Item = &Block<'a>> {
        let layers = self.tower.iter().chain(self.layers.iter().map(|layer| &layer.block));
        self.embedding.iter().chain(layers.map(Rc::as_ref)).chain(&self.head)
    }
}
