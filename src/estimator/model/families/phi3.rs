//! Phi-3 and Phi-4: packed projections, and rotary positions on a part of each head.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, Windows, partial_rotary};
use crate::estimator::model::{Architecture, Branch, Dropout, Gate, GroupedAttention, Layer, Mlp, Norm};

pub const FAMILY: Family = Family { name: "phi3", aliases: &[], defaults: &[], read };

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = decoder.attention(config);
    let attention = GroupedAttention {
        packed: true,
        projections: &["qkv_proj", "o_proj"],
        rotary: partial_rotary(config, attention.head_size),
        ..attention
    };
    let mlp = Mlp { gate: Some(Gate::Packed), ..decoder.mlp() };
    let dropout = config.is_positive("resid_pdrop").then_some(Dropout::AfterBody);
    let masks = decoder.masks(config, |_| Windows::All);
    decoder.architecture(Norm::Rms, |layer| {
        Layer::pre_norm(Norm::Rms, attention.with_mask(masks[layer]), mlp)
            .with_branches(|branch| Branch { dropout, ..branch })
    })
}
