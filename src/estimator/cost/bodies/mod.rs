//! One file for each body: its operators in the order that they run, its cache, and what a layout must divide.

mod compressed_attention;
mod expert_stack;
mod experts;
mod gated_convolution;
mod gated_delta_net;
mod grouped_attention;
mod latent_attention;
mod mamba2;
mod mlp;
mod per_layer_input;
mod router;

use super::graph::{Builder, Place, TensorId};
use super::operators::Cache;
use crate::estimator::model::Body;
use crate::estimator::scenario::Scenario;

pub trait Describe {
    /// Where a policy finds it, and its name in the list of kept tensors.
    fn site(&self) -> (Place, &'static str);

    /// Adds its operators, from its normalised input on.
    fn graph(&self, builder: &mut Builder, x: TensorId) -> Output;

    /// What it keeps for later tokens.
    fn caches(&self, _builder: &Builder) -> Vec<Cache> {
        Vec::new()
    }

    /// The sizes that tensor parallel splits.
    fn split_sizes(&self) -> Vec<SplitSize>;

    /// Whether it writes into a product's result, which a selective checkpoint must then not keep.
    fn changes_product_in_place(&self, _scenario: &Scenario) -> bool {
        false
    }
}

pub struct Output {
    pub result: TensorId,
    /// Anything else that the module returns, which lives as long as the layer runs.
    pub extra: Option<TensorId>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SplitSize {
    Heads(f64),
    KvHeads(f64),
    LinearHeads(f64),
    MambaHeads(f64),
    OutputGroups(f64),
    MlpWidth(f64),
}

pub fn described(body: &Body) -> &dyn Describe {
    match body {
        Body::GroupedAttention(body) => body,
        Body::LatentAttention(body) => body,
        Body::CompressedAttention(body) => body,
        Body::GatedDeltaNet(body) => body,
        Body::Mamba2(body) => body,
        Body::GatedConvolution(body) => body,
        Body::PerLayerInput(body) => body,
        Body::Mlp(body) => body,
        Body::Experts(body) => body,
    }
}

/// Every size in the model that tensor parallel splits, once.
pub fn split_sizes(scenario: &Scenario) -> Vec<SplitSize> {
    let bodies = scenario.layers().bodies();
    let mut sizes = Vec::new();
    for size in bodies.flat_map(|body| described(body).split_sizes()) {
        if !sizes.contains(&size) {
            sizes.push(size);
        }
    }
    sizes
}

pub fn changes_product_in_place(scenario: &Scenario, body: &Body) -> bool {
    described(body).changes_product_in_place(scenario)
}
