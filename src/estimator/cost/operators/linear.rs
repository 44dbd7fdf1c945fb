//! Linear layers, with their tensor-parallel shares, autocast copies and LoRA adapters.

use crate::estimator::cost::graph::{Builder, OpKind, Place, Shape, TensorId, Weight, WeightKind};
use crate::estimator::cost::time::{Arithmetic, ProcessGroup};
use crate::estimator::kernels::{Dequantising, Gathering};
use crate::estimator::model::Matrices;
use crate::estimator::scenario::{LoraTargets, TrainedTables, WeightType};

/// What tensor parallel does to a linear layer.
#[derive(Clone, Copy, PartialEq)]
pub enum MatrixSplit {
    /// Every GPU has all of it.
    Whole,
    /// This GPU makes so many of the output's columns. Under sequence parallel, it gathers the tokens first.
    Columns(f64),
    /// This GPU has a share of the input's columns. The partial results are summed, and scattered again.
    Rows,
}

#[derive(Clone, Copy)]
pub struct Linear {
    pub name: &'static str,
    pub width: f64,
    pub split: MatrixSplit,
    pub bias: bool,
    /// The names by which a list of LoRA's targets finds it.
    pub modules: &'static [&'static str],
}

impl Linear {
    pub fn new(name: &'static str, width: f64, split: MatrixSplit, bias: bool) -> Self {
        Self { name, width, split, bias, modules: &[] }
    }

    pub fn known_as(self, modules: &'static [&'static str]) -> Self {
        Self { modules, ..self }
    }
}

/// A product with a weight that is already in the graph.
#[derive(Clone, Copy)]
pub struct Product {
    pub name: &'static str,
    pub weight: TensorId,
    /// Those of a value of the weight, if it is quantised.
    pub bits: Option<f64>,
    pub bias: Option<TensorId>,
    /// One product for each expert, in one kernel.
    pub grouped: bool,
    pub shape: Shape,
    pub flops: f64,
}

impl Product {
    pub fn plain(name: &'static str, weight: TensorId, shape: Shape, flops: f64) -> Self {
        Self { name, weight, bits: None, bias: None, grouped: false, shape, flops }
    }
}

impl Builder<'_> {
    /// This GPU's part of a size that tensor parallel splits.
    pub fn shard(&self, size: f64) -> f64 {
        (size / self.scenario.tensor_parallel).ceil()
    }

    pub fn column_parallel(&self, name: &'static str, width: f64, bias: bool) -> Linear {
        Linear::new(name, width, MatrixSplit::Columns(self.shard(width)), bias)
    }

    pub fn embedding_table(&mut self) -> TensorId {
        self.vocabulary_table(self.table(), self.scenario.trained_tables.has_embedding())
    }

    pub fn head_table(&mut self) -> TensorId {
        if self.model.head.bias {
            // The product adds it, which takes no tensor.
            self.vector(self.model.vocabulary, self.shard(self.model.vocabulary));
        }
        if self.shares_trained_table() {
            self.graph.weights_before_table = self.graph.weights;
            return self.add_weight(Weight { kind: WeightKind::TrainedTable, ..self.table() });
        }
        let bits = self.model.head.bits.filter(|_| self.scenario.follows_checkpoint());
        self.vocabulary_table(
            Weight { bits, is_embedding: false, ..self.table() },
            self.scenario.trained_tables.has_head(),
        )
    }

    fn shares_trained_table(&self) -> bool {
        self.kernels.ties_trained_tables && self.model.head.tied && self.scenario.trained_tables == TrainedTables::Both
    }

    fn table(&self) -> Weight<'static> {
        let (vocabulary, hidden) = (self.model.vocabulary, self.model.hidden);
        let rows = self.shard(vocabulary);
        let (whole, local, sides) = (vocabulary * hidden, rows * hidden, Some([rows, hidden]));
        Weight { kind: WeightKind::Plain, whole, local, sides, experts: None, bits: None, is_embedding: true }
    }

    /// The model's own table is the graph's last weight so far.
    fn vocabulary_table(&mut self, table: Weight, trains_a_copy: bool) -> TensorId {
        let copy = (trains_a_copy && self.scenario.lora_rank.is_some())
            .then(|| self.add_weight(Weight { kind: WeightKind::TrainedTable, bits: None, ..table }));
        self.graph.weights_before_table = self.graph.weights;
        let own = self.add_weight(Weight { kind: copy.map_or(table.kind, |_| WeightKind::ReplacedTable), ..table });
        copy.unwrap_or(own)
    }

    /// A module's input under sequence parallel.
    pub fn gathered(&mut self, x: TensorId) -> TensorId {
        if self.kernels.gathering == Gathering::PerProduct || self.scenario.sequence_split() == 1.0 {
            return x;
        }
        let ([sequences, _, columns], rows, dtype) = (self.shape(x), self.rows(), self.dtype(x));
        let gathered = self.op(OpKind::Elementwise, &[x]).output("gathered input", [sequences, rows, columns], dtype);
        self.gathers(ProcessGroup::Tensor, self.bytes(gathered));
        gathered
    }

    pub fn linear(&mut self, x: TensorId, linear: Linear) -> TensorId {
        if !self.model.clamps_linears {
            return self.linear_with_adapter(x, linear, self.in_attention());
        }
        let clamped = self.map_keeping_input("clamped input", x);
        let result = self.linear_with_adapter(clamped, linear, self.in_attention());
        self.map_keeping_input("clamped result", result)
    }

    pub(super) fn in_attention(&self) -> bool {
        self.place == Place::Attention
    }

    pub(super) fn is_lora_target(&self, linear: &Linear, in_attention: bool) -> bool {
        match self.scenario.lora_targets {
            LoraTargets::AllLinear => true,
            LoraTargets::Attention => in_attention,
            LoraTargets::Listed(modules) => modules.has_any(linear.modules),
        }
    }

    /// The group by which a checkpoint quantises a matrix that is split so.
    pub(super) fn matrices_of(&self, split: MatrixSplit) -> Option<Matrices> {
        match (self.matrices, split) {
            (Some(Matrices::AttentionIn), MatrixSplit::Rows) => Some(Matrices::AttentionOut),
            (Some(Matrices::MlpIn), MatrixSplit::Rows) => Some(Matrices::MlpOut),
            (matrices, _) => matrices,
        }
    }

    /// One that LoRA's target `attention` leaves out, wherever it sits.
    pub fn linear_outside_attention(&mut self, x: TensorId, linear: Linear) -> TensorId {
        self.linear_with_adapter(x, linear, false)
    }

    /// One that PEFT gives no adapter.
    pub fn linear_without_adapter(&mut self, x: TensorId, linear: Linear) -> TensorId {
        self.projection(x, linear, WeightKind::Linear)
    }

    fn linear_with_adapter(&mut self, x: TensorId, linear: Linear, in_attention: bool) -> TensorId {
        let mut base = self.projection(x, linear, WeightKind::Linear);
        let in_4bit = self.scenario.weight_dtype == Some(WeightType::Nf4) && self.scenario.uses_bitsandbytes();
        if in_4bit {
            // Its layer returns the type that it was given, even under autocast.
            base = self.cast(linear.name, base, self.dtype(x));
        }
        match self.scenario.lora_rank.filter(|_| self.is_lora_target(&linear, in_attention)) {
            None => base,
            Some(rank) if in_4bit => self.adapted_in_4bit(x, base, linear, rank),
            Some(rank) => self.adapted(x, base, linear, rank),
        }
    }

    /// PEFT gives each adapter its own copy of the input, in the adapter's type, and adds in that type.
    fn adapted(&mut self, x: TensorId, base: TensorId, linear: Linear, rank: f64) -> TensorId {
        let input = self.cast("fp32 copy for an adapter", x, self.numerics.adapter);
        let update = self.adapter(input, linear, rank);
        let sum = self.add(linear.name, base, update);
        let y = self.cast(linear.name, sum, self.dtype(base));
        self.keep_alive(&[x, input]);
        y
    }

    /// Over a 4-bit layer it casts nothing under autocast, and otherwise casts the update before it adds.
    fn adapted_in_4bit(&mut self, x: TensorId, base: TensorId, linear: Linear, rank: f64) -> TensorId {
        let base = self.copy(linear.name, base);
        let autocast = self.numerics.autocast;
        let input = if autocast { x } else { self.cast("fp32 copy for an adapter", x, self.numerics.adapter) };
        let update = self.adapter(input, linear, rank);
        let update = if autocast { update } else { self.cast("adapter's result", update, self.dtype(base)) };
        let y = self.add(linear.name, base, update);
        self.keep_alive(&[x, input]);
        y
    }

    fn adapter(&mut self, x: TensorId, linear: Linear, rank: f64) -> TensorId {
        let dropped = self.dropout(self.scenario.lora_dropout > 0.0, x);
        let (down, up) = if linear.split == MatrixSplit::Rows {
            (MatrixSplit::Rows, MatrixSplit::Whole)
        } else {
            (MatrixSplit::Whole, linear.split)
        };
        let narrow =
            self.projection(dropped, Linear::new("adapter's narrow result", rank, down, false), WeightKind::Adapter);
        let update =
            self.projection(narrow, Linear::new("adapter's result", linear.width, up, false), WeightKind::Adapter);
        self.map("scaled adapter's result", update)
    }

    fn projection(&mut self, x: TensorId, linear: Linear, weight_kind: WeightKind) -> TensorId {
        let scenario = self.scenario;
        let [sequences, rows, inputs] = self.shape(x);
        let all_rows = rows.max(self.rows());
        let (whole_inputs, shape) = match linear.split {
            MatrixSplit::Whole => (inputs, [sequences, rows, linear.width]),
            MatrixSplit::Columns(columns) => (inputs, [sequences, all_rows, columns]),
            MatrixSplit::Rows => (
                inputs * scenario.tensor_parallel,
                [sequences, (rows / scenario.sequence_split()).ceil(), linear.width],
            ),
        };
        let whole = whole_inputs * linear.width;
        let matrices = self.matrices_of(linear.split);
        let weight = self.of_matrices(matrices, |builder| builder.matrix(weight_kind, whole, [inputs, shape[2]]));
        let bias = linear.bias.then(|| self.vector(linear.width, shape[2]));
        let flops = 2.0 * sequences * all_rows * scenario.context_parallel * whole;
        let bits = self.quantised_bits(matrices).filter(|_| weight_kind == WeightKind::Linear);
        let y = self.product(x, Product { bits, bias, ..Product::plain(linear.name, weight, shape, flops) });
        let of_all_tokens = |columns: f64| sequences * all_rows * columns * self.dtype(y).bytes();
        match linear.split {
            MatrixSplit::Whole => self.timing().gpus = scenario.context_parallel * all_rows / rows,
            MatrixSplit::Columns(_) => self.shares_input(of_all_tokens(inputs), self.needs_gradient(x)),
            MatrixSplit::Rows => self.sums_result(of_all_tokens(linear.width)),
        }
        // Gathering and scattering need a buffer for all the tokens.
        if shape[1] > rows {
            let gathered = self.bytes(x) * shape[1] / rows;
            self.scratch(gathered, 2.0 * gathered);
        } else if shape[1] < rows {
            let unscattered = self.bytes(y) * rows / shape[1];
            self.scratch(unscattered, unscattered).last().unscattered_bytes = unscattered;
        }
        y
    }

    pub fn product(&mut self, x: TensorId, product: Product) -> TensorId {
        let Product { name, weight, bits, bias, grouped, shape, flops } = product;
        // Autocast does not know grouped products, which follow their weights' type instead.
        let dtype = if self.numerics.autocast && !grouped { self.numerics.compute } else { self.dtype(weight) };
        let x = self.cast("cast input of a product", x, dtype);
        let weight = if bits.is_some() { weight } else { self.cast("16-bit copy of a weight", weight, dtype) };
        let inputs: Vec<TensorId> = [x, weight].into_iter().chain(bias).collect();
        let keeps_input = self.kernels.frozen_linear_keeps_input && !grouped && !self.needs_gradient(weight);
        let y = self
            .op(OpKind::Linear, &inputs)
            .saves_factors(x, weight)
            .saves(keeps_input.then_some(x).as_slice())
            .product_flops(flops, x, weight)
            .output(name, shape, dtype);
        self.last().routed = grouped;
        if let Some(bits) = bits {
            self.with_quantised_weight([x, weight], bits);
        }
        y
    }

    /// The latest product has a weight of so many bits a value.
    fn with_quantised_weight(&mut self, [x, weight]: [TensorId; 2], bits: f64) {
        let values = self.shape(weight)[2];
        let (packed, unpacked) = (values * bits / 8.0, values * self.dtype(x).bytes());
        if self.kernels.dequantising == Dequantising::BeforeProduct {
            self.scratch(unpacked, unpacked).timing().dequantised_bytes = packed + unpacked;
            return;
        }
        // The other types' kernels unpack as they read, and multiply in 16 bits.
        let arithmetic = match self.scenario.weight_dtype {
            Some(WeightType::Nvfp4) if bits < 8.0 => Some(Arithmetic::Fp4),
            Some(WeightType::Fp8 | WeightType::Nvfp4) => Some(Arithmetic::Fp8),
            _ => None,
        };
        (self.timing().arithmetic, self.timing().packed_bytes) = (arithmetic, Some(packed));
    }
}
