//! The keys and parts that most families share, as Llama has them. A family's file changes what differs.

use super::architecture::{Architecture, Embedding, Head};
use super::config::Config;
use super::layer::Layer;
use super::{
    Activation, AttentionCore, Body, ExpertGate, Experts, Gate, GroupedAttention, Mask, Mlp, Norm, Rotary, Rotation,
    Router, Sharing,
};
use crate::common::json::Json;

/// The layers that have the sliding window.
#[derive(Clone, Copy)]
pub enum Windows {
    All,
    FromLayer(usize),
    /// All but the last of every so many.
    ExceptEvery(usize),
}

impl Windows {
    pub fn includes(self, layer: usize) -> bool {
        match self {
            Self::All => true,
            Self::FromLayer(first) => layer >= first,
            Self::ExceptEvery(period) => !(layer + 1).is_multiple_of(period),
        }
    }
}

/// Rotary positions on the part of each head that `partial_rotary_factor` gives.
pub fn partial_rotary(config: &mut Config, head_size: f64) -> Option<Rotary> {
    let turned = (head_size * config.fraction("partial_rotary_factor").unwrap_or(1.0)).floor();
    Some(Rotary::new(turned, Rotation::Concatenated))
}

pub struct Decoder {
    pub layers: usize,
    pub hidden: f64,
    pub mlp_width: f64,
    pub heads: f64,
    pub vocabulary: f64,
    pub max_length: Option<f64>,
    pub activation: Activation,
    pub attention_dropout: bool,
    pub tied: bool,
}

impl Decoder {
    pub fn read(config: &mut Config) -> Self {
        Self::read_with(config, ("hidden_act", Activation::Silu), false)
    }

    /// For a family with its own key or default for the activation, or that ties its embeddings by default.
    pub fn read_with(config: &mut Config, activation: (&str, Activation), tied: bool) -> Self {
        Self::read_keys(config, "intermediate_size", activation, tied)
    }

    /// For a family with its own key for the MLP's width.
    pub fn read_with_width(config: &mut Config, width_key: &str) -> Self {
        Self::read_keys(config, width_key, ("hidden_act", Activation::Silu), false)
    }

    /// For a family that differs in all three.
    pub fn read_keys(config: &mut Config, width_key: &str, (key, activation): (&str, Activation), tied: bool) -> Self {
        Self {
            layers: config.layer_count("num_hidden_layers"),
            hidden: config.size("hidden_size"),
            mlp_width: config.size(width_key),
            heads: config.size("num_attention_heads"),
            vocabulary: config.size("vocab_size"),
            max_length: config.optional_length("max_position_embeddings"),
            activation: config.activation(key, activation),
            attention_dropout: config.is_positive("attention_dropout"),
            tied: config.switch("tie_word_embeddings", tied),
        }
    }

    pub fn core(&self) -> AttentionCore {
        AttentionCore {
            mask: Mask::Causal,
            soft_cap: false,
            sinks: None,
            fp32_softmax: true,
            dropout: self.attention_dropout,
        }
    }

    /// Grouped-query attention, with rotary positions on the whole of each head.
    pub fn attention(&self, config: &mut Config) -> GroupedAttention {
        let heads = self.heads;
        let kv_heads = config.size_or("num_key_value_heads", heads);
        let rule = format!("({kv_heads}) must divide the {heads} heads");
        config.require(heads % kv_heads == 0.0, "num_key_value_heads", &rule);
        let head_size = config.size_or("head_dim", self.hidden / heads);
        GroupedAttention { kv_heads, ..self.multi_head_attention(config, "num_attention_heads", head_size) }
    }

    /// With a key and a value for every head. A head size that is not whole is the fault of `heads_key`.
    pub fn multi_head_attention(&self, config: &mut Config, heads_key: &str, head_size: f64) -> GroupedAttention {
        let Self { heads, hidden, .. } = *self;
        config.require(
            head_size.fract() == 0.0,
            heads_key,
            &format!("({heads}) must divide the hidden size, {hidden}"),
        );
        GroupedAttention {
            heads,
            kv_heads: heads,
            head_size,
            value_size: head_size,
            packed: false,
            projections: &["q_proj", "k_proj", "v_proj", "o_proj"],
            qkv_bias: false,
            output_bias: false,
            qk_norm: None,
            value_norm: None,
            keys_are_values: false,
            sharing: Sharing::Own,
            indexer: None,
            output_gate: false,
            rotary: Some(Rotary::new(head_size, Rotation::RotateHalf)),
            core: self.core(),
        }
    }

    pub fn mlp(&self) -> Mlp {
        Mlp { width: self.mlp_width, activation: self.activation, gate: Some(Gate::Separate), bias: false }
    }

    pub fn experts(&self, config: &mut Config, count_key: &str, width: f64) -> Experts {
        self.experts_by(config, [count_key, "num_experts_per_tok"], width)
    }

    pub fn experts_by(&self, config: &mut Config, [count_key, per_token_key]: [&str; 2], width: f64) -> Experts {
        let (count, per_token) = (config.size(count_key), config.size(per_token_key));
        let rule = format!("({per_token}) exceeds the {count} experts");
        config.require(per_token <= count, per_token_key, &rule);
        Experts {
            count,
            per_token,
            width,
            gate: ExpertGate::Plain(self.activation),
            bias: false,
            router: Router::default(),
            shared: None,
            shared_first: false,
            gates_shared: false,
            latent_size: None,
            own_norm: None,
            runs_all: false,
            takes_adapters: true,
        }
    }

    /// DeepSeek's design: an fp32 router, many narrow experts, and `shared` more of that width for every token.
    pub fn fine_grained_experts(&self, config: &mut Config, mlp: Mlp, shared: f64) -> Experts {
        let width = config.size("moe_intermediate_size");
        // These do not change the memory, but the saved config must still build in transformers.
        config.optional_size("n_group");
        config.optional_size("topk_group");
        Experts {
            router: Router { fp32_projection: true, ..Router::default() },
            shared: (shared > 0.0).then_some(Mlp { width: shared * width, ..mlp }),
            ..self.experts(config, "n_routed_experts", width)
        }
    }

    /// Each layer's MLP or experts, from `mlp_layer_types`. Without that list, so many first layers are dense.
    pub fn mlps(&self, config: &mut Config, dense_layers: f64, mlp: Mlp, experts: Experts) -> Vec<Body> {
        let (dense, sparse) = (Body::from(mlp), Body::from(experts));
        let listed = config.per_layer("mlp_layer_types", self.layers, &[("dense", dense), ("sparse", sparse)]);
        listed.unwrap_or_else(|| self.each_layer(|layer| if layer < dense_layers as usize { dense } else { sparse }))
    }

    pub fn each_layer<T>(&self, value: impl Fn(usize) -> T) -> Vec<T> {
        (0..self.layers).map(value).collect()
    }

    /// Whether each layer has rotary positions. Despite its name, `no_rope_layers` has a 1 for those that do.
    pub fn rotary_layers(&self, config: &mut Config) -> Vec<bool> {
        if config.list("no_rope_layers").is_none_or(|list| list.is_empty()) {
            let pattern = Windows::ExceptEvery(config.size_or("no_rope_layer_interval", 4.0) as usize);
            return self.each_layer(|layer| pattern.includes(layer));
        }
        config.flags("no_rope_layers", self.layers).unwrap_or_default()
    }

    /// Each layer's mask, from `sliding_window` and `layer_types`. Without that list, the family's `pattern` decides.
    pub fn masks(&self, config: &mut Config, pattern: impl FnOnce(&mut Config) -> Windows) -> Vec<Mask> {
        let Some(window) = config.optional_length("sliding_window") else { return vec![Mask::Causal; self.layers] };
        let mask = |slides: bool| if slides { Mask::SlidingWindow(window) } else { Mask::Causal };
        let Some(types) = config.list("layer_types") else {
            let pattern = pattern(config);
            return (0..self.layers).map(|layer| mask(pattern.includes(layer))).collect();
        };
        config.require(types.len() >= self.layers, "layer_types", &format!("must list all {} layers", self.layers));
        (0..self.layers)
            .map(|layer| mask(types.get(layer).and_then(Json::as_text) == Some("sliding_attention")))
            .collect()
    }

    /// `norm` is the one after the last layer.
    pub fn architecture(&self, norm: Norm, layer: impl Fn(usize) -> Layer) -> Architecture {
        Architecture {
            hidden: self.hidden,
            streams: 1.0,
            clamps_linears: false,
            vocabulary: self.vocabulary,
            max_length: self.max_length,
            embedding: Embedding::default(),
            layers: (0..self.layers).map(layer).collect(),
            head: Head { norm, tied: self.tied, bias: false, scaling: None, bits: None },
        }
    }
}
