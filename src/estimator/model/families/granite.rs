//! Granite 3: Llama with a constant factor on the embeddings, on each branch's result and on the logits.

use super::Family;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::Decoder;
use crate::estimator::model::{Architecture, Branch, Layer, LogitScaling, Mlp, Norm};

pub const FAMILY: Family = Family { name: "granite", aliases: &[], defaults: &[], read };

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let attention = decoder.attention(config).with_bias(config.switch("attention_bias", false));
    let mlp = Mlp { bias: config.switch("mlp_bias", false), ..decoder.mlp() };
    let mut architecture = decoder.architecture(Norm::Rms, |_| {
        Layer::pre_norm(Norm::Rms, attention, mlp).with_branches(|branch| Branch { scaled: true, ..branch })
    });
    architecture.embedding.scaled = true;
    architecture.head.scaling = Some(LogitScaling::Divide("logits_scaling"));
    architecture
}
