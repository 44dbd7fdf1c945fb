//! A mixture of experts, run as grouped products. Routing is taken to be balanced, so that under expert parallel each
//! GPU receives as many rows as it sends.

use super::linear::{Linear, Split};
use crate::cost::builder::Builder;
use crate::cost::graph::{Dtype, Gradient, Id, Kind, Role};
use crate::cost::weights::Use;
use crate::model::{Experts, Router};

/// In training, transformers weights the experts' results this many bytes at a time.
const WEIGHTING_CHUNK: f64 = 268_435_456.0;

impl Builder<'_> {
    pub(super) fn experts(&mut self, x: Id, experts: Experts) -> Id {
        let weights = self.route(x, experts);
        let [sequences, _, hidden] = self.shape(x);
        let up = Linear { usage: Use::Expert, ..self.columns("experts' gate and up", 2.0 * experts.width, false) };
        let down = Linear { usage: Use::Expert, ..Linear::new("experts' results", hidden, Split::Rows, false) };
        let down_weight =
            self.stacked_weight([experts.width, hidden], [self.share(experts.width), hidden], 1.0, experts);
        let up_weight = self.stacked_weight([hidden, up.width], [hidden, self.share(up.width)], 2.0, experts);
        let routed = [sequences, self.rows() * experts.per_token, hidden];
        let dtype = self.dtype(x);
        let backward = self.bytes(x);
        let sorted =
            self.op(Kind::Elementwise, &[x]).scratch(0.0, backward).output("tokens sorted by expert", routed, dtype);
        self.kept_output("sorting order", [routed[0], routed[1], 2.0], Dtype::Int64);

        let (both, first_bias) = self.grouped(sorted, up, up_weight, experts);
        let gated = if self.model.family.router == Router::TopKFirst && !self.fused {
            self.clamped_gate(both)
        } else {
            self.gate(both)
        };
        self.still_named(first_bias.as_slice());
        let (results, second_bias) = self.grouped(gated, down, down_weight, experts);
        let mixed = if self.fused { self.fused_mix(results, weights, x) } else { self.mix(results, weights, x) };
        self.still_named(&[sorted, up_weight, down_weight]);
        self.still_named(second_bias.as_slice());
        if experts.shared == 0.0 {
            return mixed;
        }
        self.module = "shared experts";
        let shared = self.mlp(x, experts.width * experts.shared);
        self.add("sum of the experts", mixed, shared)
    }

    /// Each token's weights for its chosen experts.
    fn route(&mut self, x: Id, experts: Experts) -> Id {
        let style = self.model.family.router;
        let size = experts.count * self.model.hidden;
        let weight = self.weight(Use::Plain, size, size);
        let mut weight = self.adapted(weight, Use::Adapter, [1.0; 2], [self.model.hidden, experts.count], 1.0);
        let bias = (style == Router::TopKFirst).then(|| self.weight(Use::Plain, experts.count, experts.count));
        let mut input = x;
        if style == Router::Fp32 && !self.fused {
            input = self.cast("fp32 copy for the router", x, Dtype::Fp32);
            weight = self.cast("fp32 copy of the router", weight, Dtype::Fp32);
        }
        let router = Linear { usage: Use::Plain, ..Linear::new("router logits", experts.count, Split::Whole, false) };
        let flops = 2.0 * self.span.sequences * self.rows() * self.scenario.layout.context * size;
        let logits = self.product(router, input, weight, bias, self.with_columns(x, experts.count), flops);
        let scores = if style == Router::TopKFirst {
            logits
        } else {
            let wide = self.cast("fp32 router logits", logits, Dtype::Fp32);
            self.map_keeping_output("router probabilities", wide)
        };
        let (chosen, dtype) = (self.with_columns(x, experts.per_token), self.dtype(scores));
        let top = self.op(Kind::Elementwise, &[scores]).output("top scores", chosen, dtype);
        self.kept_output("chosen experts", chosen, Dtype::Int64);
        let weights = self.map_keeping_input("routing weights", top);
        if style == Router::SoftmaxCastBack {
            self.cast("routing weights", weights, self.dtype(logits))
        } else {
            weights
        }
    }

    /// One weight for all of this GPU's experts, which stands for `fused` linear layers of each.
    fn stacked_weight(&mut self, whole: [f64; 2], local: [f64; 2], fused: f64, experts: Experts) -> Id {
        let here = experts.count / self.scenario.layout.expert;
        let weight = self.weight(Use::Expert, experts.count * whole[0] * whole[1], here * local[0] * local[1]);
        self.adapted(weight, Use::ExpertAdapter, [experts.count, here], whole, fused)
    }

    /// PEFT adapts a router or a stack of experts by adding the update to a full copy of the weight, in every pass.
    /// It leaves gpt-oss's alone.
    fn adapted(
        &mut self,
        weight: Id,
        usage: Use,
        [matrices, here]: [f64; 2],
        [inputs, outputs]: [f64; 2],
        fused: f64,
    ) -> Id {
        let lora = self.scenario.training.lora.filter(|lora| !lora.attention_only);
        let Some(lora) = lora.filter(|_| self.model.family.router != Router::TopKFirst) else { return weight };
        let rank = lora.rank * fused;
        let [down, up] = [inputs, outputs].map(|width| {
            let factor = self.weight(usage, matrices * rank * width, here * rank * width);
            let (shape, dtype) = (self.shape(factor), self.stream);
            self.op(Kind::Elementwise, &[factor]).output("cast adapter", shape, dtype)
        });
        let (shape, dtype) = (self.shape(weight), self.dtype(weight));
        let flops = 2.0 * matrices * inputs * outputs * rank;
        self.op(Kind::Batched, &[down, up]).saves_factors(down, up).product_flops(flops, down, up);
        // PyTorch runs it once more, to check it, as PEFT registers it.
        self.last().flops *= 2.0;
        self.output("weights with the adapter's update", shape, dtype)
    }

    /// The product, and the rows' biases, which the caller's variable keeps alive.
    fn grouped(&mut self, x: Id, linear: Linear, weight: Id, experts: Experts) -> (Id, Option<Id>) {
        let layout = self.scenario.layout;
        let [sequences, rows, inputs] = self.shape(x);
        let (whole_inputs, columns) = match linear.split {
            Split::Columns(columns) => (inputs, columns),
            _ => (experts.width, linear.width),
        };
        let here = experts.count / layout.expert;
        let (shape, flops) =
            ([sequences, rows, columns], 2.0 * sequences * rows * layout.context * whole_inputs * linear.width);
        let bias = (self.model.family.router == Router::TopKFirst).then(|| {
            let bias = self.weight(Use::ExpertBias, experts.count * linear.width, here * columns);
            let dtype = self.dtype(bias);
            if self.fused { bias } else { self.op(Kind::Elementwise, &[bias]).output("each row's bias", shape, dtype) }
        });
        let y = self.product(linear, x, weight, None, shape, flops);
        let Some(bias) = bias else { return (y, None) };
        // Added in place.
        let dtype = self.dtype(y);
        let biased = self.op(Kind::Elementwise, &[y, bias]).gradient(Gradient::Passed);
        (biased.output_as(Role::View, linear.name, shape, dtype), Some(bias))
    }

    /// gpt-oss's gate.
    fn clamped_gate(&mut self, both: Id) -> Id {
        let [gate, up] = self.split_columns(both, [self.shape(both)[2] / 2.0; 2]);
        // Each strided half gets a gradient of full width, and the two are summed.
        let full = self.bytes(both);
        self.scratch(0.0, full);
        let gate = self.map_keeping_input("clamped gate", gate);
        let up = self.map_keeping_input("clamped up", up);
        let scaled = self.map("scaled gate", gate);
        let sigmoid = self.map_keeping_output("sigmoid of the gate", scaled);
        let glu = self.multiply("gate × sigmoid", gate, sigmoid);
        let shifted = self.copy("up + 1", up);
        let gated = self.multiply("gated product", shifted, glu);
        self.still_named(&[both, gate, up]);
        gated
    }

    /// Puts the results back in token order, and sums each token's with its weights.
    fn mix(&mut self, results: Id, weights: Id, x: Id) -> Id {
        // The copy by index keeps its source.
        let unsorted = self.map_keeping_input("experts' results in token order", results);
        let wide = self.dtype(unsorted).widest(self.dtype(weights));
        let product = self.bytes(unsorted) / self.dtype(unsorted).bytes() * wide.bytes();
        let (shape, dtype) = (self.stream_shape(), self.dtype(x));
        let scratch = match self.training && product > WEIGHTING_CHUNK {
            // The chunks' gradients all exist while they are joined.
            true => (WEIGHTING_CHUNK.max(self.bytes(x)), self.bytes(unsorted)),
            false => (
                product + if wide == dtype { 0.0 } else { self.bytes(x) },
                product * if wide == dtype { 1.0 } else { 2.0 },
            ),
        };
        self.op(Kind::Elementwise, &[unsorted, weights]).saves_factors(unsorted, weights).scratch(scratch.0, scratch.1);
        self.output("mixed results", shape, dtype)
    }

    /// Megatron-LM applies the weights inside the gate's kernel, so the results need not be kept.
    fn fused_mix(&mut self, results: Id, weights: Id, x: Id) -> Id {
        let (shape, dtype) = (self.shape(x), self.dtype(x));
        self.op(Kind::Elementwise, &[results, weights]).saves(&[weights]).output("mixed results", shape, dtype)
    }
}
