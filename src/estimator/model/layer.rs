//! A layer is a list of branches. Each normalises the residual stream, runs a body on it, and adds the result back.

use super::{AttentionCore, Body, Experts, Mask, Norm, Sharing, StoredBits};

#[derive(Debug, Clone, PartialEq)]
pub struct Layer {
    pub branches: Vec<Branch>,
    pub residual: Residual,
    pub bits: StoredBits,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Residual {
    /// Each branch reads the stream as the one before has left it.
    Sequential,
    /// Every branch reads the layer's input.
    Parallel,
    /// Every branch reads the first one's norm of the layer's input.
    SharedNorm,
    /// There are several streams. Each branch reads a mix of them, and they are mixed again as its result is added.
    HyperConnections,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Branch {
    /// The body's attribute on the layer in transformers, for the code that we print.
    pub attribute: &'static str,
    pub norm_before: Option<Norm>,
    pub body: Body,
    /// A second body, which reads the stream. Each result then gets `norm_after`, and so does their sum.
    pub beside: Option<Body>,
    pub dropout: Option<Dropout>,
    pub norm_after: Option<Norm>,
    /// The result is multiplied by a constant before it is added.
    pub scaled: bool,
    /// The layer's code has a variable for the result until it returns.
    pub keep_alive: bool,
}

/// Where the dropout on a body's result is, which decides whether a checkpoint on the body includes it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Dropout {
    InsideBody,
    AfterBody,
}

impl Branch {
    pub fn pre_norm(attribute: &'static str, norm: Norm, body: Body) -> Self {
        Self {
            attribute,
            norm_before: Some(norm),
            body,
            beside: None,
            dropout: None,
            norm_after: None,
            scaled: false,
            keep_alive: false,
        }
    }
}

impl Layer {
    pub fn of(branches: Vec<Branch>) -> Self {
        Self { branches, residual: Residual::Sequential, bits: StoredBits::default() }
    }

    /// The usual layer: attention and then an MLP or experts, each after a norm.
    pub fn pre_norm(norm: Norm, attention: impl Into<Body>, mlp: impl Into<Body>) -> Self {
        Self::of(vec![Branch::pre_norm("self_attn", norm, attention.into()), Branch::pre_norm("mlp", norm, mlp.into())])
    }

    pub fn with_branches(self, change: impl Fn(Branch) -> Branch) -> Self {
        Self { branches: self.branches.into_iter().map(change).collect(), ..self }
    }

    pub fn bodies(&self) -> impl Iterator<Item = &Body> {
        self.branches.iter().flat_map(|branch| [&branch.body].into_iter().chain(&branch.beside))
    }

    pub fn attention(&self) -> Option<&AttentionCore> {
        self.bodies().find_map(Body::attention)
    }

    pub fn mask(&self) -> Option<Mask> {
        self.attention().map(|core| core.mask)
    }

    pub fn shared_mask(&self) -> Option<Mask> {
        self.mask()?.shared()
    }

    pub fn window(&self) -> Option<f64> {
        self.mask()?.window()
    }

    pub fn has_linear_attention(&self) -> bool {
        self.bodies().any(|body| matches!(body, Body::GatedDeltaNet(_)))
    }

    pub fn has_mamba(&self) -> bool {
        self.bodies().any(|body| matches!(body, Body::Mamba2(_)))
    }

    pub fn is_recurrent(&self) -> bool {
        self.bodies().any(Body::is_recurrent)
    }

    pub fn borrows_keys(&self) -> bool {
        self.bodies().any(|body| matches!(body, Body::GroupedAttention(own) if own.sharing == Sharing::Borrows))
    }

    pub fn has_mlp(&self) -> bool {
        self.bodies().any(|body| matches!(body, Body::Mlp(_)))
    }

    pub fn experts(&self) -> Option<&Experts> {
        self.bodies().find_map(|body| if let Body::Experts(experts) = body { Some(experts) } else { None })
    }
}
