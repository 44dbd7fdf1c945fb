//! Gives each layer its policy, and each MLP its tiles.

use itertools::Itertools;

use super::boolean;
use crate::estimator::model::{Body, Layer};
use crate::estimator::scenario::{Policies, Policy, Scenario};
use crate::estimator::trainers::text::Text;

const WRAPPER: &str = r#"from functools import partial
import torch
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts
from transformers.modeling_layers import GradientCheckpointingLayer

def recomputed(function, keep=(), reentrant=False, offload=False):
    def is_kept(context, operator, *args, **kwargs):
        return any(name in str(operator) for name in keep)
    options = {"context_fn": partial(create_selective_checkpoint_contexts, is_kept)} if keep else {}
    def run(*args, **kwargs):
        return checkpoint(partial(function, **kwargs), *args, use_reentrant=reentrant, **options)
    def run_offloaded(*args, **kwargs):
        with torch.autograd.graph.save_on_cpu(pin_memory=True):
            return run(*args, **kwargs)
    return run_offloaded if offload else run

model.config.get_text_config().use_cache = False  # A replay would add to the cache again.
layers = [module for module in model.get_decoder().modules() if isinstance(module, GradientCheckpointingLayer)]"#;

const CORE: &str = r#"
import sys
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS
kernel = model.config._attn_implementation
eager = sys.modules[type(layers[0]).__module__].eager_attention_forward
plain_core = ALL_ATTENTION_FUNCTIONS.get_interface(kernel, eager)
def core(module, *args, **kwargs):
    marked = getattr(module, "recompute_core", False)
    return (recomputed(plain_core) if marked else plain_core)(module, *args, **kwargs)
ALL_ATTENTION_FUNCTIONS[kernel] = core
"#;

const TILED: &str = r#"
def tiled(function):
    return lambda states: torch.cat([recomputed(function)(tile) for tile in states.chunk(TILES, dim=1)], dim=1)
"#;

const ATTENTION_KERNELS: &str = r#""scaled_dot_product", "flash_attn""#;

/// Whether transformers' own switch gives the policies, so that no layer needs wrapping.
pub fn has_switch(scenario: &Scenario) -> bool {
    // Its count of every n-th layer starts at a vision tower's.
    let counts_right = scenario.every_n_layers == 1 || !scenario.model.checkpoint.multimodal;
    let is_named = matches!(scenario.policy, Policies::Named(Policy::None | Policy::Full));
    is_named && counts_right && !scenario.tiles_mlp()
}

pub fn write(scenario: &Scenario, out: &mut Text) {
    if !has_switch(scenario) {
        wrapped_layers(scenario, out);
    } else if scenario.policy == Policies::Named(Policy::Full) {
        let (reentrant, every, offload) =
            (boolean(scenario.reentrant), scenario.every_n_layers, boolean(scenario.offload));
        out.line(&format!(
            "model.activation_checkpointing_enable({{\"use_reentrant\": {reentrant}}}, every_n_layers={every}, offload={offload})"
        ));
    } else {
        out.line("model.config.use_cache = False  # No layer is checkpointed.");
    }
}

/// The names that layers have for a body of this sort.
fn attributes(scenario: &Scenario, is_wanted: fn(&Body) -> bool) -> Vec<&'static str> {
    let branches = scenario.layers().kinds().iter().flat_map(|layer| &layer.branches);
    branches.filter(|branch| is_wanted(&branch.body)).map(|branch| branch.attribute).unique().collect::<Vec<_>>()
}

/// Each layer's policy, or none where the layer lacks the body that it acts on.
fn acting_policies(scenario: &Scenario) -> Vec<Policy> {
    let acting = |(layer, policy): (&Layer, Policy)| match policy {
        Policy::CoreAttention | Policy::Attention if !layer.bodies().any(Body::mixes_tokens) => Policy::None,
        Policy::Mlp if !layer.bodies().any(Body::is_feed_forward) => Policy::None,
        _ => policy,
    };
    scenario.layers().iter().zip(scenario.policies()).map(acting).collect()
}

/// A Python expression for the module of `layer` that has one of these names. For several, it defines `function`.
fn module(names: &[&str], function: &str, out: &mut Text) -> String {
    let first = format!("layer.{}", names.first().unwrap_or(&""));
    if names.len() < 2 {
        return first;
    }
    let any = names[1..].iter().fold(first, |others, name| format!("getattr(layer, \"{name}\", None) or {others}"));
    out.line(&format!("def {function}(layer):\n    return {any}"));
    format!("{function}(layer)")
}

fn wrapped_layers(scenario: &Scenario, out: &mut Text) {
    let policies = acting_policies(scenario);
    out.line(WRAPPER);
    if policies.contains(&Policy::CoreAttention) {
        out.line(CORE);
    }
    if scenario.lora_rank.is_some() && policies[0] == Policy::Full {
        out.line("model.enable_input_require_grads()");
    }
    let attention = module(&attributes(scenario, Body::mixes_tokens), "attention_of", out);
    let mlp = module(&attributes(scenario, Body::is_feed_forward), "mlp_of", out);
    if scenario.tiles_mlp() {
        out.line(&TILED.replace("TILES", &scenario.mlp_tiles.to_string()));
        let has_mlp: Vec<bool> = scenario.layers().iter().map(Layer::has_mlp).collect();
        out.line(&format!("for layer in {}:\n    {mlp}.forward = tiled({mlp}.forward)", slices(&has_mlp, true)));
    }
    let offload = if scenario.offload { ", offload=True" } else { "" };
    let wrap = |part: &str, options: &str| format!("{part}.forward = recomputed({part}.forward{options})");
    for &policy in Policy::ALL.iter().rev().filter(|policy| policies.contains(policy)) {
        let action = match policy {
            Policy::None | Policy::KeepAlternateMatmuls => continue,
            Policy::CoreAttention => format!("{attention}.recompute_core = True"),
            Policy::Attention => wrap(&attention, ""),
            Policy::Mlp => wrap(&mlp, ""),
            Policy::KeepMatmuls => {
                wrap("layer", &format!(r#", keep=({ATTENTION_KERNELS}, ".mm.", ".addmm.", "._grouped_mm."){offload}"#))
            }
            Policy::KeepAttention => wrap("layer", &format!(", keep=({ATTENTION_KERNELS}){offload}")),
            Policy::Full => wrap("layer", &format!(", reentrant={}{offload}", boolean(scenario.reentrant))),
        };
        out.line(&format!("for layer in {}:  # {}\n    {action}", slices(&policies, policy), policy.name()));
    }
}

/// A Python expression for the layers that have `wanted`.
fn slices<T: PartialEq>(layers: &[T], wanted: T) -> String {
    let mut end = 0;
    let runs = layers.chunk_by(|one, next| one == next).filter_map(|run| {
        end += run.len();
        (run[0] == wanted).then(|| format!("layers[{}:{end}]", end - run.len()))
    });
    runs.collect::<Vec<_>>().join(" + ")
}
