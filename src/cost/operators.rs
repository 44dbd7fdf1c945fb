//! PyTorch's basic operators, each described once: its output, what it keeps, and its temporaries.

use super::builder::Builder;
use super::graph::{Dtype, Gradient, Id, Kind, Role, Shape};
use crate::model::Activation;

impl Builder<'_> {
    /// An operator on one tensor that keeps nothing, such as a product with a constant.
    pub fn map(&mut self, name: &'static str, x: Id) -> Id {
        let (shape, dtype) = (self.shape(x), self.dtype(x));
        self.op(Kind::Elementwise, &[x]).output(name, shape, dtype)
    }

    pub fn map_keeping_input(&mut self, name: &'static str, x: Id) -> Id {
        let y = self.map(name, x);
        self.saves(&[x]);
        y
    }

    pub fn map_keeping_output(&mut self, name: &'static str, x: Id) -> Id {
        let y = self.map(name, x);
        self.saves(&[y]);
        y
    }

    /// A copy, or a sum with a constant: the gradient passes through.
    pub fn copy(&mut self, name: &'static str, x: Id) -> Id {
        let y = self.map(name, x);
        self.gradient(Gradient::Passed);
        y
    }

    pub fn cast(&mut self, name: &'static str, x: Id, dtype: Dtype) -> Id {
        if self.dtype(x) == dtype {
            return x;
        }
        let shape = self.shape(x);
        let role = if self.graph[x].role == Role::Weight { Role::WeightCopy } else { Role::Activation };
        self.op(Kind::Elementwise, &[x]).output_as(role, name, shape, dtype)
    }

    pub fn add(&mut self, name: &'static str, x: Id, y: Id) -> Id {
        let (shape, dtype) = (self.shape(x), self.dtype(x).widest(self.dtype(y)));
        self.op(Kind::Elementwise, &[x, y]).gradient(Gradient::Passed).output(name, shape, dtype)
    }

    /// `y` may be smaller than `x`; its gradient is then a sum over a temporary of full size.
    pub fn multiply(&mut self, name: &'static str, x: Id, y: Id) -> Id {
        let (shape, dtype) = (self.shape(x), self.dtype(x).widest(self.dtype(y)));
        let product = self.op(Kind::Elementwise, &[x, y]).saves_factors(x, y).output(name, shape, dtype);
        let full = self.bytes(product);
        let reduced = [x, y].iter().filter(|&&factor| self.needs_gradient(factor) && self.bytes(factor) < full).count();
        self.scratch(0.0, full * reduced as f64);
        product
    }

    /// Views of parts of `x`. Each keeps all of `x` alive, and their gradients are joined in a new tensor.
    pub fn split<const N: usize>(&mut self, x: Id, parts: [(&'static str, Shape); N]) -> [Id; N] {
        let dtype = self.dtype(x);
        self.op(Kind::Free, &[x]);
        parts.map(|(name, shape)| self.output_as(Role::View, name, shape, dtype))
    }

    pub fn split_columns<const N: usize>(&mut self, x: Id, widths: [f64; N]) -> [Id; N] {
        let parts = widths.map(|width| ("view", self.with_columns(x, width)));
        self.split(x, parts)
    }

    pub fn join(&mut self, name: &'static str, parts: &[Id], shape: Shape) -> Id {
        let dtype = parts.iter().fold(Dtype::Byte, |widest, &part| widest.widest(self.dtype(part)));
        self.op(Kind::Elementwise, parts).gradient(Gradient::Passed).output(name, shape, dtype)
    }

    /// Keeps a one-byte mask, as on CUDA.
    pub fn dropout(&mut self, active: bool, x: Id) -> Id {
        if !(active && self.training) {
            return x;
        }
        let y = self.map("after dropout", x);
        self.kept_output("dropout mask", self.shape(x), Dtype::Byte);
        y
    }

    pub fn soft_cap(&mut self, x: Id) -> Id {
        let scaled = self.map("scaled for the soft cap", x);
        let bounded = self.map_keeping_output("tanh of the soft cap", scaled);
        self.map("soft-capped", bounded)
    }

    pub fn activation(&mut self, x: Id) -> Id {
        match self.model.activation {
            Activation::Relu => self.map_keeping_output("activation", x),
            Activation::SquaredRelu if !self.fused => {
                let positive = self.map_keeping_output("ReLU", x);
                self.map_keeping_input("activation", positive)
            }
            Activation::SpeltOutGelu if !self.fused => {
                let half = self.map("GELU: x / 2", x);
                let cube = self.map_keeping_input("GELU: cube", x);
                let bytes = self.bytes(x);
                self.scratch(0.0, 2.0 * bytes);
                let cube = self.map("GELU: scaled cube", cube);
                let inner = self.add("GELU: polynomial", x, cube);
                let inner = self.map("GELU: scaled polynomial", inner);
                let tanh = self.map_keeping_output("GELU: tanh", inner);
                let shifted = self.copy("GELU: 1 + tanh", tanh);
                self.multiply("activation", half, shifted)
            }
            _ => self.map_keeping_input("activation", x),
        }
    }
}
