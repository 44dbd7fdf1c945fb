use crate::estimator::cost::graph::{Builder, Dtype, OpKind, TensorId};
use crate::estimator::kernels::NormKernel;
use crate::estimator::model::Norm;

impl Builder<'_> {
    /// Normalises each group of `width` columns.
    pub fn norm(&mut self, module: &'static str, x: TensorId, norm: Norm, width: f64) -> TensorId {
        self.in_module(module, |builder| builder.norm_by(builder.kernels.norm, x, norm, width))
    }

    pub fn norm_by(&mut self, kernel: NormKernel, x: TensorId, norm: Norm, width: f64) -> TensorId {
        let parameters = if norm == Norm::Layer { 2.0 * width } else { width };
        let weight = self.vector(parameters, parameters);
        match (kernel, norm) {
            // Korthikanti et al. leave out a row's few bytes of statistics, and `megatron` reduces to their formulas.
            (NormKernel::Fused, _) => self.norm_kernel(x, weight),
            (NormKernel::FusedWithScale, Norm::Rms | Norm::RmsScaledInFp32) => {
                let y = self.norm_kernel(x, weight);
                self.kept_output("1 / RMS", self.with_columns(x, self.shape(x)[2] / width), Dtype::Fp32);
                y
            }
            (NormKernel::Eager | NormKernel::FusedWithScale, Norm::Layer) => {
                let y = self.norm_kernel(x, weight);
                self.kept_output("mean and deviation", self.with_columns(x, 2.0), Dtype::Fp32);
                y
            }
            (NormKernel::Eager, Norm::Rms | Norm::RmsScaledInFp32) => self.rms_norm(x, weight, norm),
        }
    }

    fn norm_kernel(&mut self, x: TensorId, weight: TensorId) -> TensorId {
        let (shape, dtype) = (self.shape(x), self.dtype(x));
        self.op(OpKind::Elementwise, &[x, weight]).saves(&[x]).output("output", shape, dtype)
    }

    fn rms_norm(&mut self, x: TensorId, weight: TensorId, norm: Norm) -> TensorId {
        let wide = self.cast("fp32 copy of the input", x, Dtype::Fp32);
        let per_row = self.with_columns(x, self.shape(x)[2] / self.shape(weight)[2]);
        let bytes = self.bytes(wide);
        // Square, mean and root. Going back, the mean's gradient is spread out and the square's takes two steps.
        let scale =
            self.op(OpKind::Elementwise, &[wide]).scratch(bytes, 3.0 * bytes).output("1 / RMS", per_row, Dtype::Fp32);
        self.saves(&[wide, scale]);
        let normal = self.multiply("normalised", wide, scale);
        if norm == Norm::Rms {
            let normal = self.cast("normalised", normal, self.dtype(x));
            return self.multiply("output", normal, weight);
        }
        let scaled = self.multiply("output", normal, weight);
        self.cast("output", scaled, self.dtype(x))
    }
}
