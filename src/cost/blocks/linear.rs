//! Linear layers, with their tensor-parallel shares, autocast copies and LoRA adapters.

use crate::cost::builder::Builder;
use crate::cost::graph::{Dtype, Id, Kind, Place, Shape};
use crate::cost::weights::Use;
use crate::scenario::Stack;

/// What tensor parallelism does to a linear layer.
#[derive(Clone, Copy, PartialEq)]
pub enum Split {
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
    pub split: Split,
    pub bias: bool,
    pub usage: Use,
}

impl Linear {
    pub fn new(name: &'static str, width: f64, split: Split, bias: bool) -> Self {
        Self { name, width, split, bias, usage: Use::Linear }
    }
}

impl Builder<'_> {
    pub(super) fn share(&self, width: f64) -> f64 {
        (width / self.scenario.layout.tensor).ceil()
    }

    pub(super) fn columns(&self, name: &'static str, width: f64, bias: bool) -> Linear {
        Linear::new(name, width, Split::Columns(self.share(width)), bias)
    }

    /// Under sequence parallel, PyTorch gathers a module's input once, and keeps all of it. Megatron-LM keeps its own
    /// share, and gathers inside each product.
    pub(super) fn gathered(&mut self, x: Id) -> Id {
        if self.fused || self.scenario.layout.sequence_split() == 1.0 {
            return x;
        }
        let ([sequences, _, columns], rows, dtype) = (self.shape(x), self.rows(), self.dtype(x));
        self.op(Kind::Elementwise, &[x]).output("gathered input", [sequences, rows, columns], dtype)
    }

    pub(super) fn linear(&mut self, x: Id, linear: Linear) -> Id {
        let base = self.projection(x, linear);
        let in_attention = self.place == Place::Attention;
        let lora = self.scenario.training.lora.filter(|lora| in_attention || !lora.attention_only);
        let Some(lora) = lora.filter(|_| linear.usage == Use::Linear) else { return base };

        // PEFT runs its adapters in fp32, on their own copy of the input.
        let wide = self.cast("fp32 copy for an adapter", x, Dtype::Fp32);
        let dropped = self.dropout(lora.dropout > 0.0, wide);
        let (down, up) =
            if linear.split == Split::Rows { (Split::Rows, Split::Whole) } else { (Split::Whole, linear.split) };
        let adapter = Linear { usage: Use::Adapter, bias: false, ..linear };
        let narrow = self
            .projection(dropped, Linear { name: "adapter's narrow result", width: lora.rank, split: down, ..adapter });
        let update = self.projection(narrow, Linear { name: "adapter's result", split: up, ..adapter });
        let update = self.map("scaled adapter's result", update);
        let sum = self.add(linear.name, base, update);
        let y = self.cast(linear.name, sum, self.dtype(base));
        self.still_named(&[x, wide]);
        y
    }

    fn projection(&mut self, x: Id, linear: Linear) -> Id {
        let layout = self.scenario.layout;
        let [sequences, rows, inputs] = self.shape(x);
        let all_rows = rows.max(self.rows());
        let (whole_inputs, shape) = match linear.split {
            Split::Whole => (inputs, [sequences, rows, linear.width]),
            Split::Columns(columns) => (inputs, [sequences, all_rows, columns]),
            Split::Rows => (inputs * layout.tensor, [sequences, (rows / layout.sequence_split()).ceil(), linear.width]),
        };
        let (whole, local) = (whole_inputs * linear.width, inputs * shape[2]);
        let weight = self.weight(linear.usage, whole, local);
        let bias = linear.bias.then(|| self.weight(Use::Plain, linear.width, shape[2]));
        let flops = 2.0 * sequences * all_rows * layout.context * whole;
        let y = self.product(linear, x, weight, bias, shape, flops);
        // Gathering and scattering need a buffer for all the tokens.
        if shape[1] > rows {
            let gathered = self.bytes(x) * shape[1] / rows;
            self.scratch(gathered, 2.0 * gathered);
        } else if shape[1] < rows {
            let unscattered = self.bytes(y) * rows / shape[1];
            self.scratch(unscattered, unscattered);
        }
        y
    }

    pub(super) fn product(
        &mut self,
        linear: Linear,
        x: Id,
        weight: Id,
        bias: Option<Id>,
        shape: Shape,
        flops: f64,
    ) -> Id {
        let quantised = self.scenario.weight_type.is_some() && matches!(linear.usage, Use::Linear | Use::Expert);
        // Autocast does not know grouped products, which follow their weights' type instead.
        let autocast = self.scenario.precision.is_autocast() && linear.usage != Use::Expert;
        let dtype = if autocast { self.compute } else { self.dtype(weight) };
        let x = self.cast("cast input of a product", x, dtype);
        let weight = if quantised { weight } else { self.cast("16-bit copy of a weight", weight, dtype) };
        let inputs = [x, weight, bias.unwrap_or(weight)];
        let y = self
            .op(Kind::Linear, &inputs[..2 + usize::from(bias.is_some())])
            .saves_factors(x, weight)
            .product_flops(flops, x, weight)
            .output(linear.name, shape, dtype);
        // bitsandbytes unpacks the weight for each product; vLLM's kernels read it as it is.
        if quantised && self.scenario.stack != Stack::Vllm {
            let unpacked = self.shape(weight)[2] * dtype.bytes();
            self.scratch(unpacked, unpacked);
        }
        y
    }
}
