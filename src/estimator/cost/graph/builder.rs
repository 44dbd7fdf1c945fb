//! Records a block's operators as they are described.

use super::numerics::Numerics;
use super::ops::{FlopsScale, Gradient, Graph, Op, Place, TensorIds};
use super::tensor::{Dtype, Role, Shape, Tensor, TensorId};
use super::timing::{OpKind, Timing};
use super::weights::{Parameter, Weight, WeightKind, Weights};
use crate::estimator::kernels::{Dequantising, Kernel, Kernels, NormKernel};
use crate::estimator::model::{Architecture, Matrices, StoredBits};
use crate::estimator::scenario::{Mode, Scenario, WeightType};
use crate::estimator::trainers;

/// The tokens of each sequence that one pass handles, before any GPU takes its share.
#[derive(Debug, Clone, Copy)]
pub struct TokenSpan {
    pub sequences: f64,
    pub queries: f64,
    /// Tokens that earlier chunks have read, and the length of the last of those chunks.
    pub past: f64,
    pub previous_chunk: f64,
    /// The pass is a training run's, but has no gradients and no dropout.
    pub evaluates: bool,
    /// It is the one with which `generate` reads the prompts.
    pub generates: bool,
    /// What the GPU has beside the weights, for a kernel that sizes its buffers by that.
    pub free_bytes: f64,
}

impl TokenSpan {
    pub fn whole(scenario: &Scenario) -> Self {
        let (sequences, queries) = (scenario.sequences(), scenario.sequence_length);
        Self {
            sequences,
            queries,
            past: 0.0,
            previous_chunk: 0.0,
            evaluates: false,
            generates: false,
            free_bytes: f64::INFINITY,
        }
    }
}

pub struct Builder<'a> {
    pub scenario: &'a Scenario,
    pub model: &'a Architecture,
    pub kernels: Kernels,
    pub span: TokenSpan,
    pub numerics: Numerics,
    pub training: bool,
    /// The place and the module of the operators that follow.
    pub place: Place,
    pub module: &'static str,
    /// The group that their linear layers belong to, if a checkpoint can quantise them, and the layer's bits.
    pub matrices: Option<Matrices>,
    pub stored_bits: StoredBits,
    /// They run as under `torch.no_grad`.
    no_grad: bool,
    pub graph: Graph,
}

impl<'a> Builder<'a> {
    pub fn new(scenario: &'a Scenario, span: TokenSpan) -> Self {
        let kernels = trainers::kernels(scenario);
        let numerics = Numerics::of(scenario, &kernels);
        Self {
            scenario,
            model: &scenario.model.architecture,
            kernels,
            span,
            numerics: if span.generates && !kernels.autocasts_generation {
                numerics.without_autocast()
            } else {
                numerics
            },
            training: scenario.mode == Mode::Training,
            place: Place::Between,
            module: "",
            matrices: None,
            stored_bits: StoredBits::default(),
            no_grad: span.evaluates,
            graph: Graph { visited_share: 1.0, ..Graph::default() },
        }
    }

    /// The rows of each sequence on this GPU.
    pub fn rows(&self) -> f64 {
        (self.span.queries / self.scenario.context_parallel).ceil()
    }

    /// The tokens of a pass, on all GPUs.
    pub fn whole_tokens(&self) -> f64 {
        self.span.sequences * self.rows() * self.scenario.context_parallel
    }

    /// The shape of one residual stream.
    pub fn stream_shape(&self) -> Shape {
        [self.span.sequences, (self.rows() / self.scenario.sequence_split()).ceil(), self.model.hidden]
    }

    /// The shape of what passes from layer to layer.
    pub fn all_streams_shape(&self) -> Shape {
        let [sequences, rows, hidden] = self.stream_shape();
        [sequences, rows, self.model.streams * hidden]
    }

    pub fn shape(&self, id: TensorId) -> Shape {
        self.graph[id].shape
    }

    pub fn with_columns(&self, id: TensorId, columns: f64) -> Shape {
        let [sequences, rows, _] = self.shape(id);
        [sequences, rows, columns]
    }

    pub fn dtype(&self, id: TensorId) -> Dtype {
        self.graph[id].dtype
    }

    pub fn bytes(&self, id: TensorId) -> f64 {
        self.graph[id].bytes
    }

    pub fn needs_gradient(&self, id: TensorId) -> bool {
        self.graph[id].needs_gradient && !self.no_grad
    }

    fn tensor(&mut self, name: &'static str, shape: Shape, dtype: Dtype, role: Role, needs_gradient: bool) -> TensorId {
        let bytes = shape[0] * shape[1] * shape[2] * dtype.bytes();
        let last_use = self.graph.ops.len().saturating_sub(1);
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
        self.graph.tensors.len() - 1
    }

    /// A tensor that exists before the block runs.
    pub fn given(
        &mut self,
        name: &'static str,
        shape: Shape,
        dtype: Dtype,
        role: Role,
        needs_gradient: bool,
    ) -> TensorId {
        let id = self.tensor(name, shape, dtype, role, needs_gradient);
        self.graph.given.push(id);
        id
    }

    /// Lists the tensors that `describe` makes under this module.
    pub fn in_module(&mut self, module: &'static str, describe: impl FnOnce(&mut Self) -> TensorId) -> TensorId {
        let outer = std::mem::replace(&mut self.module, module);
        let result = describe(self);
        self.module = outer;
        result
    }

    /// The linear layers that `describe` makes belong to this group.
    pub fn of_matrices(
        &mut self,
        matrices: Option<Matrices>,
        describe: impl FnOnce(&mut Self) -> TensorId,
    ) -> TensorId {
        let outer = std::mem::replace(&mut self.matrices, matrices);
        let result = describe(self);
        self.matrices = outer;
        result
    }

    /// For modules that Liger leaves as they are when it patches a model.
    pub fn without_liger<T>(&mut self, describe: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.kernels;
        if outer.norm == NormKernel::FusedWithScale {
            (self.kernels.norm, self.kernels.gate, self.kernels.liger_experts) =
                (NormKernel::Eager, Kernel::Eager, false);
        }
        let result = describe(self);
        self.kernels = outer;
        result
    }

    /// Autograd records nothing of what `describe` makes.
    pub fn without_gradients(&mut self, describe: impl FnOnce(&mut Self) -> TensorId) -> TensorId {
        let outer = std::mem::replace(&mut self.no_grad, true);
        let result = describe(self);
        self.no_grad = outer;
        result
    }

    /// Starts an operator. The calls that follow give its outputs, what it keeps and what it costs.
    pub fn op(&mut self, kind: OpKind, inputs: &[TensorId]) -> &mut Self {
        self.graph.ops.push(Op {
            kind,
            place: self.place,
            inputs: inputs.into(),
            outputs: TensorIds::default(),
            saves: TensorIds::default(),
            gradient: Gradient::New,
            scratch_bytes: 0.0,
            backward_scratch_bytes: 0.0,
            temporary_bytes: f64::INFINITY,
            unscattered_bytes: 0.0,
            flops: 0.0,
            backward_flops: 0.0,
            flops_scale: FlopsScale::Queries,
            own_recompute_flops: 0.0,
            routed: false,
            timing: Timing::of(kind, self.scenario.tensor_parallel * self.scenario.context_parallel),
        });
        self.keep_alive(inputs);
        self
    }

    pub fn last(&mut self) -> &mut Op {
        let last = self.graph.ops.len() - 1;
        &mut self.graph.ops[last]
    }

    fn is_differentiable(&self) -> bool {
        self.graph.ops.last().is_some_and(|op| op.inputs.iter().any(|&input| self.needs_gradient(input)))
    }

    pub fn output_as(&mut self, role: Role, name: &'static str, shape: Shape, dtype: Dtype) -> TensorId {
        let differentiable = self.is_differentiable();
        let id = self.tensor(name, shape, dtype, role, differentiable);
        self.last().outputs.push(id);
        id
    }

    pub fn output(&mut self, name: &'static str, shape: Shape, dtype: Dtype) -> TensorId {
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
    pub fn saves(&mut self, ids: &[TensorId]) -> &mut Self {
        if self.is_differentiable() {
            self.last().saves.extend_from_slice(ids);
        }
        self
    }

    /// A product keeps each factor for the other's gradient.
    pub fn saves_factors(&mut self, left: TensorId, right: TensorId) -> &mut Self {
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
        op.scratch_bytes += forward;
        op.backward_scratch_bytes += backward;
        self
    }

    /// The latest operator's temporaries are several tensors of this size.
    pub fn each_of(&mut self, bytes: f64) -> &mut Self {
        self.last().temporary_bytes = bytes;
        self
    }

    /// A product of two factors costs as much again for each factor that needs a gradient.
    pub fn product_flops(&mut self, flops: f64, left: TensorId, right: TensorId) -> &mut Self {
        let gradients = [left, right].iter().filter(|&&factor| self.needs_gradient(factor)).count();
        let op = self.last();
        (op.flops, op.backward_flops) = (flops, flops * gradients as f64);
        self
    }

    /// A Python variable refers to these until the latest operator has run.
    pub fn keep_alive(&mut self, ids: &[TensorId]) {
        let now = self.graph.ops.len().saturating_sub(1);
        for &id in ids {
            self.graph.tensors[id].last_use = now;
        }
    }

    /// A norm's or a bias's `whole` values, of which this GPU works with `local`.
    pub fn vector(&mut self, whole: f64, local: f64) -> TensorId {
        self.add_weight(Weight {
            kind: WeightKind::Plain,
            whole,
            local,
            sides: None,
            experts: None,
            bits: None,
            is_embedding: false,
        })
    }

    /// Values of a weight that other tensor-parallel GPUs have.
    pub fn count_elsewhere(&mut self, values: f64) {
        self.graph.weights.parameters += values;
        self.graph.weights.active_parameters += values;
    }

    /// A matrix of `whole` values, of which this GPU works with so many rows and columns.
    pub fn matrix(&mut self, kind: WeightKind, whole: f64, sides: [f64; 2]) -> TensorId {
        let bits = self.quantised_bits(self.matrices).filter(|_| kind == WeightKind::Linear);
        self.add_weight(Weight {
            kind,
            whole,
            local: sides[0] * sides[1],
            sides: Some(sides),
            experts: None,
            bits,
            is_embedding: false,
        })
    }

    /// Those of a value in this layer's matrices of one group, if they are quantised.
    pub fn quantised_bits(&self, matrices: Option<Matrices>) -> Option<f64> {
        let scenario = self.scenario;
        let weight_type = scenario.weight_dtype?;
        // bitsandbytes replaces linear layers, and a stack of experts is none.
        if matrices == Some(Matrices::Experts) && scenario.uses_bitsandbytes() && !scenario.quantise_experts {
            return None;
        }
        // Which matrices stay in 16 bits is not known, so each has its part of them.
        let with_unquantised = |bits: f64| bits + scenario.unquantised_share * (16.0 - bits);
        if !scenario.follows_checkpoint() {
            return Some(with_unquantised(weight_type.bits(scenario.double_quant)));
        }
        let stored = with_unquantised(self.stored_bits[matrices? as usize]?);
        // vLLM undoes bitsandbytes' double quantisation.
        let is_undone = weight_type == WeightType::Nf4 && self.kernels.dequantising == Dequantising::InKernel;
        Some(if is_undone { weight_type.bits(false) } else { stored })
    }

    pub fn add_weight(&mut self, weight: Weight) -> TensorId {
        let mut own = Weights::default();
        own.add(self.scenario, &self.kernels, &self.numerics, weight);
        self.graph.weights += own;
        let tensor = self.weight_tensor(weight.local, weight.dtype(&self.numerics), weight.trains(self.scenario));
        let Weights { stored_bytes, stored_gradient_bytes, full_gradient_bytes, optimizer_bytes, .. } = own;
        let Weight { kind, sides, .. } = weight;
        self.graph.parameters.push(Parameter {
            tensor,
            kind,
            sides,
            stored_bytes,
            stored_gradient_bytes,
            full_gradient_bytes,
            reference_bytes: own.reference_bytes,
            gathered_bytes: own.gathered_bytes,
            optimizer_bytes,
            optimizer_scratch_bytes: own.optimizer_scratch_bytes,
        });
        tensor
    }

    /// Stands for weights that are counted already.
    pub fn weight_tensor(&mut self, values: f64, dtype: Dtype, trains: bool) -> TensorId {
        self.op(OpKind::Free, &[]);
        let id = self.tensor("weight", [1.0, 1.0, values], dtype, Role::Weight, trains);
        self.last().outputs.push(id);
        id
    }

    pub fn finish(self, output: TensorId) -> Graph {
        self.graph.finished(output)
    }
}
