use crate::cost::builder::Builder;
use crate::cost::graph::{Dtype, Id, Kind};
use crate::cost::weights::Use;
use crate::model::Norm;

impl Builder<'_> {
    /// Normalises each group of `width` columns.
    pub(super) fn norm(&mut self, module: &'static str, x: Id, width: f64) -> Id {
        let outer = std::mem::replace(&mut self.module, module);
        let style = self.model.family.norm;
        let parameters = if style == Norm::Layer { 2.0 * width } else { width };
        let weight = self.weight(Use::Plain, parameters, parameters);
        let y = if self.fused || style == Norm::Layer {
            self.fused_norm(x, weight)
        } else {
            self.rms_norm(x, weight, style)
        };
        self.module = outer;
        y
    }

    fn fused_norm(&mut self, x: Id, weight: Id) -> Id {
        let (shape, dtype) = (self.shape(x), self.dtype(x));
        let y = self.op(Kind::Elementwise, &[x, weight]).saves(&[x]).output("output", shape, dtype);
        // Korthikanti et al. leave out these few bytes a row, and `megatron` reduces to their formulas.
        if !self.fused {
            self.kept_output("mean and deviation", self.with_columns(x, 2.0), Dtype::Fp32);
        }
        y
    }

    fn rms_norm(&mut self, x: Id, weight: Id, style: Norm) -> Id {
        let wide = self.cast("fp32 copy of the input", x, Dtype::Fp32);
        let per_row = self.with_columns(x, self.shape(x)[2] / self.shape(weight)[2]);
        let bytes = self.bytes(wide);
        // Square, mean and root. Going back, the mean's gradient is spread out and the square's takes two steps.
        let scale =
            self.op(Kind::Elementwise, &[wide]).scratch(bytes, 3.0 * bytes).output("1 / RMS", per_row, Dtype::Fp32);
        self.saves(&[wide, scale]);
        let normal = self.multiply("normalised", wide, scale);
        if style == Norm::Rms {
            let normal = self.cast("normalised", normal, self.dtype(x));
            return self.multiply("output", normal, weight);
        }
        let scaled = self.multiply("output", normal, weight);
        self.cast("output", scaled, self.dtype(x))
    }
}
