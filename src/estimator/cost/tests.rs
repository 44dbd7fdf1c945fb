//! Layers that no family has yet, built by hand.

use std::sync::Arc;

use super::*;
use crate::common::json::Document;
use crate::estimator::model::{Body, GroupedAttention, Layer, Mask};
use crate::estimator::scenario::{Given, Policy, Scenario};

/// A small Llama with four layers, and these keys.
pub(super) fn scenario(keys: &str) -> Scenario {
    let text = format!(
        r#"{{"sequence_length": 1024, {keys}, "model": {{"model_type": "llama", "num_hidden_layers": 4,
        "hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 8, "vocab_size": 100}}}}"#
    );
    Given::read(&Document::read(text.as_bytes()).unwrap().value, &mut Vec::new()).with_defaults().unwrap()
}

fn with_layers(scenario: &Scenario, layers: impl IntoIterator<Item = Layer>) -> Scenario {
    scenario.changed(|s| Arc::make_mut(&mut s.model).architecture.layers = layers.into_iter().collect())
}

fn with_attention(layer: &Layer, change: impl Fn(GroupedAttention) -> GroupedAttention) -> Layer {
    layer.clone().with_branches(|mut branch| {
        if let Body::GroupedAttention(attention) = branch.body {
            branch.body = change(attention).into();
        }
        branch
    })
}

#[test]
fn two_layers_of_one_branch_cost_what_one_layer_of_both_does() {
    for keys in [r#""policy": "none""#, r#""policy": "mlp""#, r#""policy": "attention""#, r#""mode": "prefill""#] {
        let whole = scenario(keys);
        let halves = whole
            .layers()
            .iter()
            .flat_map(|layer| layer.branches.iter().map(|&branch| Layer { branches: vec![branch], ..layer.clone() }));
        let figures = |scenario: &Scenario| {
            let estimate = estimate(scenario);
            let (memory, flops) = (estimate.memory(), [estimate.forward.total(), estimate.recompute.total()]);
            (estimate.weights.parameters, memory.held_bytes, memory.kv_cache_bytes, flops)
        };
        assert_eq!(figures(&with_layers(&whole, halves)), figures(&whole), "{keys}");
    }
}

#[test]
fn each_kind_of_layer_has_its_own_cache() {
    let base = scenario(r#""mode": "prefill""#);
    let layer = &base.layers()[0];
    let wide = with_attention(layer, |attention| GroupedAttention {
        kv_heads: 1.0,
        head_size: 128.0,
        value_size: 128.0,
        ..attention
    });
    let windowed = with_attention(layer, |attention| attention.with_mask(Mask::SlidingWindow(100.0)));
    let cache = estimate(&with_layers(&base, [wide, windowed])).memory().kv_cache_bytes;
    // Keys and values in bf16: one head of 128 for every token, and eight of 32 for a window.
    assert_eq!(cache, 4.0 * (128.0 * 1024.0 + 8.0 * 32.0 * 100.0));
}

#[test]
fn each_distinct_mask_is_held_once() {
    let base = scenario(r#""attention": "eager""#).with_policy(Policy::Full);
    let held = |windows: [f64; 4]| {
        let layer =
            |window| with_attention(&base.layers()[0], |attention| attention.with_mask(Mask::SlidingWindow(window)));
        estimate(&with_layers(&base, windows.map(layer))).memory().held_bytes
    };
    assert_eq!(held([10.0, 20.0, 30.0, 10.0]) - held([10.0; 4]), 2.0 * (1024.0 * 1024.0 * 2.0));
}
