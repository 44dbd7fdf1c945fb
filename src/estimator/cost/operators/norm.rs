use crate::estimator::cost::graph::{Builder, Dtype, OpKind, Shape, TensorId};
use crate::estimator::kernels::NormKernel;
use crate::estimator::model::Norm;

impl Builder<'_> {
    /// Normalises each group of `width` columns.
    pub fn norm(&mut self, module: &'static str, x: TensorId, norm: Norm, width: f64) -> TensorId {
        self.in_module(module, |builder| builder.norm_by(builder.kernels.norm, x, norm, width))
    }

    pub fn norm_by(&mut self, kernel: NormKernel, x: TensorId, norm: Norm, width: f64) -> TensorId {
        let weight = match norm {
            Norm::RmsUnscaled => None,
            Norm::Layer => Some(self.vector(2.0 * width, 2.0 * width)),
            Norm::Rms | Norm::RmsScaledInFp32 | Norm::Centred => Some(self.vector(width, width)),
        };
        let per_row = self.with_columns(x, self.shape(x)[2] / width);
        match (kernel, norm) {
            // Korthikanti et al. leave out a row's few bytes of statistics, and `megatron` reduces to their formulas.
            (NormKernel::Fused, _) => self.norm_kernel(x, weight),
            (_, Norm::Layer) => {
                let y = self.norm_kernel(x, weight);
                self.kept_output("mean and deviation", self.with_columns(x, 2.0), Dtype::Fp32);
                y
            }
            (NormKernel::FusedWithScale, Norm::Rms | Norm::RmsScaledInFp32) => {
                let y = self.norm_kernel(x, weight);
                self.kept_output("1 / RMS", per_row, Dtype::Fp32);
                y
            }
            _ => self.eager_norm(x, weight, norm, per_row),
        }
    }

    fn norm_kernel(&mut self, x: TensorId, weight: Option<TensorId>) -> TensorId {
        // Where only the stream is wide, the result has the weight's type.
        let dtype = if self.numerics.plain < self.numerics.stream { self.numerics.plain } else { self.dtype(x) };
        let (shape, inputs) = (self.shape(x), Vec::from_iter([x].into_iter().chain(weight)));
        self.op(OpKind::Elementwise, &inputs).saves(&[x]).output("output", shape, dtype)
    }

    fn eager_norm(&mut self, x: TensorId, weight: Option<TensorId>, norm: Norm, per_row: Shape) -> TensorId {
        let wide = self.cast("fp32 copy of the input", x, Dtype::Fp32);
        // Cohere's code subtracts the mean twice.
        let centred =
            |builder: &mut Self| if norm == Norm::Centred { builder.map("less its mean", wide) } else { wide };
        let measured = centred(self);
        let scale = self.inverse_rms(measured, per_row);
        let input = centred(self);
        let normal = self.multiply("normalised", input, scale);
        let Some(weight) = weight else { return self.cast("output", normal, self.dtype(x)) };
        if norm == Norm::Rms {
            let normal = self.cast("normalised", normal, self.dtype(x));
            return self.multiply("output", normal, weight);
        }
        let scaled = self.multiply("output", normal, weight);
        self.cast("output", scaled, self.dtype(x))
    }

    /// Square, mean and root. Going back, the mean's gradient is spread out and the square's takes two steps.
    pub fn inverse_rms(&mut self, x: TensorId, per_row: Shape) -> TensorId {
        let bytes = self.bytes(x);
        let scale = self.op(OpKind::Elementwise, &[x]).scratch(bytes, 3.0 * bytes).each_of(bytes).output(
            "1 / RMS",
            per_row,
            Dtype::Fp32,
        );
        self.saves(&[x, scale]).launches(4.0, 9.0);
        scale
    }

    /// A norm over all the columns of a projection that tensor parallel has split. `whole` counts them all.
    pub fn split_norm(&mut self, module: &'static str, x: TensorId, norm: Norm, whole: f64) -> TensorId {
        let here = self.shape(x)[2];
        self.count_elsewhere(whole - here);
        self.without_liger(|builder| builder.norm(module, x, norm, here))
    }
}
