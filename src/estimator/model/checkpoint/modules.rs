//! The names that a checkpoint has for a layer's matrices, in the one spelling that `patterns` brings them to.

use super::Matrices;
use crate::estimator::model::{Body, Gate, Layer};

pub const HEAD: &str = "lm_head";

/// One module that stands for each of the layer's groups of matrices: the largest.
pub fn of_layer(number: usize, layer: &Layer) -> Vec<(Matrices, String)> {
    let mut modules = Vec::new();
    for branch in &layer.branches {
        let attribute = if branch.attribute == "feed_forward" { "mlp" } else { branch.attribute };
        for (prefix, body) in [(format!("{attribute}."), Some(branch.body)), (String::new(), branch.beside)] {
            let names = body.as_ref().map(names).unwrap_or_default();
            modules.extend(
                names.into_iter().map(|(matrices, name)| (matrices, format!("model.layers.{number}.{prefix}{name}"))),
            );
        }
    }
    modules
}

fn names(body: &Body) -> Vec<(Matrices, &'static str)> {
    let mixer = |into, out| vec![(Matrices::AttentionIn, into), (Matrices::AttentionOut, out)];
    match body {
        Body::GroupedAttention(attention) => {
            let own_name = |path: &'static str| path.rsplit('.').next().unwrap_or(path);
            mixer(own_name(attention.projections[0]), own_name(attention.projections[attention.projections.len() - 1]))
        }
        Body::LatentAttention(attention) => mixer(attention.query_rank.map_or("q_proj", |_| "q_b_proj"), "o_proj"),
        Body::CompressedAttention(_) => mixer("q_b_proj", "o_b_proj"),
        Body::GatedDeltaNet(net) => mixer(if net.packed { "in_proj_qkvz" } else { "in_proj_qkv" }, "out_proj"),
        Body::Mamba2(_) | Body::GatedConvolution(_) => mixer("in_proj", "out_proj"),
        Body::Mlp(mlp) => {
            let into = if mlp.gate == Some(Gate::Packed) { "gate_up_proj" } else { "up_proj" };
            vec![(Matrices::MlpIn, into), (Matrices::MlpOut, "down_proj")]
        }
        Body::Experts(experts) => {
            let shared = experts.shared.map(|_| (Matrices::SharedExperts, "shared_expert.down_proj"));
            [(Matrices::Experts, "experts.0.down_proj")].into_iter().chain(shared).collect()
        }
        Body::PerLayerInput(_) => Vec::new(),
    }
}
