//! Records a block's operators as they are described.

use super::graph::{Dtype, Extent, Gradient, Graph, Id, Ids, Kind, Op, Place, Role, Shape, Tensor};
use super::weights::Use;
use crate::model::Model;
use crate::scenario::{Mode, Precision, Scenario, Stack};

/// The tokens of each sequence that one pass handles, before any GPU takes its share.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub sequences: f64,
    pub queries: f64,
    /// Tokens that earlier chunks have read, and the length of the last of those chunks.
    pub past: f64,
    pub previous_chunk: f64,
}

impl Span {
    pub fn whole(scenario: &Scenario) -> Self {
        Self { sequences: scenario.batch, queries: scenario.length, past: 0.0, previous_chunk: 0.0 }
    }
}

pub struct Builder<'a> {
    pub scenario: &'a Scenario,
    pub model: &'a Model,
    pub span: Span,
    /// The type of the weights and the residual stream.
    pub stream: Dtype,
    /// The type of matrix products. Under autocast it is narrower.
    pub compute: Dtype,
    /// Megatron-LM and vLLM fuse what transformers spells out.
    pub fused: bool,
    pub training: bool,
    pub place: Place,
    pub module: &'static str,
    pub graph: Graph,
}

impl<'a> Builder<'a> {
    pub fn new(scenario: &'a Scenario, span: Span) -> Self {
        let compute = if scenario.precision == Precision::Fp32 { Dtype::Fp32 } else { Dtype::Half };
        Self {
            scenario,
            model: &scenario.model,
            span,
            stream: if scenario.precision.is_autocast() { Dtype::Fp32 } else { compute },
            compute,
            fused: scenario.stack != Stack::Transformers,
            training: scenario.mode == Mode::Training,
            place: Place::Between,
            module: "",
            graph: Graph::empty(),
        }
    }

    /// The rows of each sequence on this GPU.
    pub fn rows(&self) -> f64 {
        (self.span.queries / self.scenario.layout.context).ceil()
    }

    /// The shape of what passes from layer to layer.
    pub fn stream_shape(&self) -> Shape {
        [self.span.sequences, (self.rows() / self.scenario.layout.sequence_split()).ceil(), self.model.hidden]
    }

    pub fn shape(&self, id: Id) -> Shape {
        self.graph[id].shape
    }

    pub fn with_columns(&self, id: Id, columns: f64) -> Shape {
        let [sequences, rows, _] = self.shape(id);
        [sequences, rows, columns]
    }

    pub fn dtype(&self, id: Id) -> Dtype {
        self.graph[id].dtype
    }

    pub fn bytes(&self, id: Id) -> f64 {
        self.graph[id].bytes
    }

    pub fn needs_gradient(&self, id: Id) -> bool {
        self.graph[id].needs_gradient
    }

    fn tensor(&mut self, name: &'static str, shape: Shape, dtype: Dtype, role: Role, needs_gradient: bool) -> Id {
        let bytes = shape[0] * shape[1] * shape[2] * dtype.bytes();
        let last_use = self.graph.ops.len().saturating_sub(1) as u16;
        self.graph.tensors.push(Tensor {
            module: self.module,
            name,
            shape,
            dtype,
            role,
            needs_gradient,
            bytes,
            last_use,
        });
        self.graph.tensors.len() as Id - 1
    }

    /// A tensor that exists before the block runs.
    pub fn given(&mut self, name: &'static str, shape: Shape, dtype: Dtype, role: Role, needs_gradient: bool) -> Id {
        let id = self.tensor(name, shape, dtype, role, needs_gradient);
        self.graph.given.push(id);
        id
    }

    /// Starts an operator. The calls that follow give its outputs, what it keeps and what it costs.
    pub fn op(&mut self, kind: Kind, inputs: &[Id]) -> &mut Self {
        self.graph.ops.push(Op {
            kind,
            place: self.place,
            inputs: Ids::of(inputs),
            outputs: Ids::default(),
            saves: Ids::default(),
            gradient: Gradient::New,
            scratch: 0.0,
            backward_scratch: 0.0,
            flops: 0.0,
            backward_flops: 0.0,
            extent: Extent::Queries,
            runs_twice: false,
        });
        self.still_named(inputs);
        self
    }

    pub fn last(&mut self) -> &mut Op {
        let last = self.graph.ops.len() - 1;
        &mut self.graph.ops[last]
    }

    fn is_differentiable(&mut self) -> bool {
        let inputs = self.last().inputs;
        inputs.iter().any(|&input| self.needs_gradient(input))
    }

    pub fn output_as(&mut self, role: Role, name: &'static str, shape: Shape, dtype: Dtype) -> Id {
        let differentiable = self.is_differentiable();
        let id = self.tensor(name, shape, dtype, role, differentiable);
        self.last().outputs.push(id);
        id
    }

    pub fn output(&mut self, name: &'static str, shape: Shape, dtype: Dtype) -> Id {
        self.output_as(Role::Activation, name, shape, dtype)
    }

    /// A further output that exists only to be kept, such as a mask or a row's statistics.
    pub fn kept_output(&mut self, name: &'static str, shape: Shape, dtype: Dtype) {
        if self.is_differentiable() {
            let id = self.tensor(name, shape, dtype, Role::Activation, false);
            self.last().outputs.push(id);
            self.last().saves.push(id);
        }
    }

    /// Autograd keeps these, if any gradient will flow through the operator.
    pub fn saves(&mut self, ids: &[Id]) -> &mut Self {
        if self.is_differentiable() {
            ids.iter().for_each(|&id| self.last().saves.push(id));
        }
        self
    }

    /// A product keeps each factor for the other's gradient.
    pub fn saves_factors(&mut self, left: Id, right: Id) -> &mut Self {
        for (factor, other) in [(left, right), (right, left)] {
            if self.needs_gradient(other) {
                self.last().saves.push(factor);
            }
        }
        self
    }

    pub fn gradient(&mut self, gradient: Gradient) -> &mut Self {
        self.last().gradient = gradient;
        self
    }

    pub fn scratch(&mut self, forward: f64, backward: f64) -> &mut Self {
        let op = self.last();
        op.scratch += forward;
        op.backward_scratch += backward;
        self
    }

    /// A product of two factors costs as much again for each factor that needs a gradient.
    pub fn product_flops(&mut self, flops: f64, left: Id, right: Id) -> &mut Self {
        let gradients = [left, right].iter().filter(|&&factor| self.needs_gradient(factor)).count();
        let op = self.last();
        (op.flops, op.backward_flops) = (flops, flops * gradients as f64);
        self
    }

    /// A Python variable still names these, which keeps them alive through the latest operator.
    pub fn still_named(&mut self, ids: &[Id]) {
        let now = self.graph.ops.len().saturating_sub(1) as u16;
        ids.iter().for_each(|&id| self.graph.tensors[usize::from(id)].last_use = now);
    }

    /// A parameter of `whole` values, of which this GPU works with `local`.
    pub fn weight(&mut self, usage: Use, whole: f64, local: f64) -> Id {
        let dtype = if usage.is_adapter() { Dtype::Fp32 } else { self.stream };
        self.graph.weights.add(self.scenario, usage, dtype, whole, local);
        self.op(Kind::Free, &[]);
        let id = self.tensor("weight", [1.0, 1.0, local], dtype, Role::Weight, usage.trains(self.scenario));
        self.last().outputs.push(id);
        id
    }

    pub fn finish(self, output: Id) -> Graph {
        self.graph.finished(output)
    }
}
