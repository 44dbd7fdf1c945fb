//! Lists the tensors of a stage at its peak. `stage` adds the same ones up.

use itertools::Itertools;

use super::gradients::Arrival;
use super::stage::Stage;
use super::step::Step;
use crate::estimator::cost::breakdown::MemoryPart::{self, Activations, Gradients, Loss, Working};
use crate::estimator::cost::breakdown::Moment;
use crate::estimator::cost::estimate::Estimate;
use crate::estimator::cost::graph::{Graph, Parameter};
use crate::estimator::cost::inventory::{Inventory, RepeatedBlock};
use crate::estimator::cost::walk::{self, Allocation, Category, Region};
use crate::estimator::scenario::{Policy, Scenario};

pub fn inventory(scenario: &Scenario, estimate: &Estimate) -> Inventory {
    let step = Step::new(scenario);
    let stage = Stage::new(&step, estimate.fullest);
    let (moment, policies) = (estimate.memory().moment, scenario.policies());
    let mut lister = Lister { step: &step, stage: &stage, policies, moment, inventory: Inventory::default() };
    lister.state();
    lister.gradients();
    lister.kept();
    lister.at_work();
    lister.inventory.completed(&estimate.memory().peak)
}

struct Lister<'a> {
    step: &'a Step<'a>,
    stage: &'a Stage<'a>,
    policies: Vec<Policy>,
    moment: Moment,
    inventory: Inventory,
}

impl<'a> Lister<'a> {
    /// The first of each set of layers with the same tensors, and how many there are.
    fn alike(&self, wanted: impl Fn(usize) -> bool) -> Vec<(usize, f64)> {
        let class = |&layer: &usize| self.step.class_of(layer, self.policies[layer]);
        let layers: Vec<usize> = self.stage.layers.iter().copied().filter(|&layer| wanted(layer)).collect();
        let group = |wanted| {
            let members: Vec<usize> = layers.iter().copied().filter(|layer| class(layer) == wanted).collect();
            (members[0], members.len() as f64)
        };
        layers.iter().map(class).unique().map(group).collect()
    }

    fn graph(&self, layer: usize) -> (&'a Graph, Region) {
        let graph = self.step.graph(layer, self.policies[layer]);
        (graph, Region::of_policy(graph, self.policies[layer], self.step.scenario))
    }

    fn layers(&self, wanted: impl Fn(usize) -> bool) -> Vec<RepeatedBlock<'a>> {
        self.alike(wanted).into_iter().map(|(layer, count)| RepeatedBlock::of(self.graph(layer).0, count)).collect()
    }

    fn ends(&self, with_embedding: bool) -> impl Iterator<Item = RepeatedBlock<'a>> + use<'a> {
        let (step, stage) = (self.step, self.stage);
        let embedding = (with_embedding && stage.has_embedding).then_some(&step.embedding.graph);
        RepeatedBlock::ends(
            embedding,
            stage.has_head.then_some(&step.head.graph),
            step.scenario.model.architecture.head.tied,
        )
    }

    fn state(&mut self) {
        for block in self.layers(|_| true).into_iter().chain(self.ends(true)) {
            self.inventory.add_parameters(MemoryPart::Weights, &block, |weight| weight.stored_bytes);
            self.inventory.add_parameters(MemoryPart::Optimizer, &block, |weight| weight.optimizer_bytes);
        }
    }

    /// Those of the blocks that the backward pass has left behind.
    fn gradients(&mut self) {
        let gradients = self.step.gradients;
        let blocks: Vec<RepeatedBlock> = match self.moment {
            Moment::Loading => Vec::new(),
            Moment::Evaluation if gradients.arrival != Arrival::Permanent => Vec::new(),
            _ if gradients.are_resident() => self.layers(|_| true).into_iter().chain(self.ends(true)).collect(),
            Moment::Optimizer | Moment::Evaluation => {
                self.layers(|_| true).into_iter().chain(self.ends(true)).collect()
            }
            Moment::EndOfBackward => self.layers(|_| true).into_iter().chain(self.ends(false)).collect(),
            Moment::Backward(now) => self.layers(|layer| layer > now).into_iter().chain(self.ends(false)).collect(),
            Moment::Start | Moment::Forward(_) | Moment::Head | Moment::Reference | Moment::LossBackward => Vec::new(),
        };
        let bytes: fn(&Parameter) -> f64 =
            if gradients.whole { |weight| weight.full_gradient_bytes } else { |weight| weight.stored_gradient_bytes };
        blocks.iter().for_each(|block| self.inventory.add_parameters(Gradients, block, bytes));
    }

    /// What the layers that are not at work have kept.
    fn kept(&mut self) {
        let in_flight = self.stage.in_flight;
        let counts = match self.moment {
            // In a running pipeline every layer holds its tensors of the other micro-batches.
            Moment::Forward(now) | Moment::Backward(now) if in_flight > 1.0 => {
                let all = self.alike(|_| true).into_iter().map(|(layer, count)| (layer, count * in_flight));
                all.chain([(now, -1.0)]).collect()
            }
            Moment::Forward(now) | Moment::Backward(now) => self.alike(|layer| layer < now),
            Moment::Head | Moment::Reference | Moment::LossBackward => {
                self.alike(|_| true).into_iter().map(|(layer, count)| (layer, count * in_flight)).collect()
            }
            Moment::Loading | Moment::Start | Moment::EndOfBackward | Moment::Optimizer | Moment::Evaluation => {
                Vec::new()
            }
        };
        for (layer, count) in counts {
            let (graph, region) = self.graph(layer);
            for id in walk::kept_tensors(graph, &region) {
                self.inventory.add_tensor(Activations, graph, id, count);
            }
        }
    }

    /// What the block at work has alive.
    fn at_work(&mut self) {
        let (step, gradients) = (self.step, self.step.gradients);
        let (head, embedding) = (&step.head.graph, &step.embedding.graph);
        let of_end = |graph| walk::peaks(graph, &Region::of_loss(graph), gradients.stay() || gradients.tied);
        match self.moment {
            Moment::Forward(layer) | Moment::Backward(layer) => {
                let (graph, region) = self.graph(layer);
                let peaks = walk::peaks(graph, &region, gradients.stay());
                let is_forward = self.moment == Moment::Forward(layer);
                self.list(graph, if is_forward { &peaks.forward } else { &peaks.backward }, Activations, Working);
            }
            Moment::Head => self.list(head, &of_end(head).forward, Loss, Loss),
            Moment::LossBackward => self.list(head, &of_end(head).backward, Loss, Loss),
            Moment::EndOfBackward if self.stage.has_embedding => {
                self.list(embedding, &of_end(embedding).backward, Working, Working);
            }
            Moment::Evaluation => {
                let head = step.evaluation.as_ref().map(|evaluation| &evaluation.head.graph);
                head.into_iter().for_each(|head| self.list(head, &of_end(head).forward, Loss, Loss));
            }
            Moment::Loading | Moment::Start | Moment::Reference | Moment::EndOfBackward | Moment::Optimizer => {}
        }
    }

    fn list(&mut self, graph: &Graph, alive: &[Allocation], kept: MemoryPart, working: MemoryPart) {
        for allocation in alive {
            let part = match allocation.category {
                Category::Kept => kept,
                Category::Working => working,
                Category::Gradient => Gradients,
            };
            self.inventory.add_allocation(part, graph, allocation);
        }
    }
}
