//! Elementwise operators, casts and views.

use crate::estimator::cost::graph::{Builder, Dtype, Gradient, OpKind, Role, Shape, TensorId};

impl Builder<'_> {
    /// An operator on one tensor that keeps nothing, such as a product with a constant.
    pub fn map(&mut self, name: &'static str, x: TensorId) -> TensorId {
        let (shape, dtype) = (self.shape(x), self.dtype(x));
        self.op(OpKind::Elementwise, &[x]).output(name, shape, dtype)
    }

    /// Like `map`, with so many columns in the result.
    pub fn with_width(&mut self, name: &'static str, x: TensorId, columns: f64) -> TensorId {
        let (shape, dtype) = (self.with_columns(x, columns), self.dtype(x));
        self.op(OpKind::Elementwise, &[x]).output(name, shape, dtype)
    }

    pub fn map_keeping_input(&mut self, name: &'static str, x: TensorId) -> TensorId {
        let y = self.map(name, x);
        self.saves(&[x]);
        y
    }

    pub fn map_keeping_output(&mut self, name: &'static str, x: TensorId) -> TensorId {
        let y = self.map(name, x);
        self.saves(&[y]);
        y
    }

    /// A copy, or a sum with a constant: the gradient passes through.
    pub fn copy(&mut self, name: &'static str, x: TensorId) -> TensorId {
        let y = self.map(name, x);
        self.gradient(Gradient::Passed);
        y
    }

    pub fn cast(&mut self, name: &'static str, x: TensorId, dtype: Dtype) -> TensorId {
        if self.dtype(x) == dtype {
            return x;
        }
        let shape = self.shape(x);
        let role = if self.graph[x].role == Role::Weight { Role::WeightCopy } else { Role::Activation };
        self.op(OpKind::Elementwise, &[x]).output_as(role, name, shape, dtype)
    }

    pub fn add(&mut self, name: &'static str, x: TensorId, y: TensorId) -> TensorId {
        let (shape, dtype) = (self.shape(x), self.dtype(x).max(self.dtype(y)));
        self.op(OpKind::Elementwise, &[x, y]).gradient(Gradient::Passed).output(name, shape, dtype)
    }

    /// `y` may be smaller than `x`; its gradient is then a sum over a temporary of full size.
    pub fn multiply(&mut self, name: &'static str, x: TensorId, y: TensorId) -> TensorId {
        let (shape, dtype) = (self.shape(x), self.dtype(x).max(self.dtype(y)));
        let product = self.op(OpKind::Elementwise, &[x, y]).saves_factors(x, y).output(name, shape, dtype);
        let full = self.bytes(product);
        let reduced = [x, y].iter().filter(|&&factor| self.needs_gradient(factor) && self.bytes(factor) < full).count();
        self.scratch(0.0, full * reduced as f64).each_of(full).launches(1.0, 2.0 + reduced as f64);
        product
    }

    /// Views of parts of `x`. Each keeps all of `x` alive, and their gradients are joined in a new tensor.
    pub fn split<const N: usize>(&mut self, x: TensorId, parts: [(&'static str, Shape); N]) -> [TensorId; N] {
        let dtype = self.dtype(x);
        self.op(OpKind::Free, &[x]);
        parts.map(|(name, shape)| self.output_as(Role::View, name, shape, dtype))
    }

    pub fn split_columns<const N: usize>(&mut self, x: TensorId, widths: [f64; N]) -> [TensorId; N] {
        let parts = widths.map(|width| ("view", self.with_columns(x, width)));
        self.split(x, parts)
    }

    pub fn join(&mut self, name: &'static str, parts: &[TensorId], shape: Shape) -> TensorId {
        let dtype = parts.iter().fold(Dtype::Byte, |widest, &part| widest.max(self.dtype(part)));
        self.op(OpKind::Elementwise, parts).gradient(Gradient::Passed).output(name, shape, dtype)
    }

    /// Keeps a one-byte mask, as on CUDA.
    pub fn dropout(&mut self, active: bool, x: TensorId) -> TensorId {
        if !(active && self.training) || self.span.evaluates {
            return x;
        }
        let y = self.map("after dropout", x);
        self.kept_output("dropout mask", self.shape(x), Dtype::Byte);
        y
    }

    pub fn soft_cap(&mut self, x: TensorId) -> TensorId {
        let scaled = self.map("scaled for the soft cap", x);
        let bounded = self.map_keeping_output("tanh of the soft cap", scaled);
        self.map("soft-capped", bounded)
    }
}
