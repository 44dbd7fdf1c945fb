"""Each layer's checkpoint."""

import contextlib
import copy
import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

import torch
import transformers
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

from .models import Model, aten, attention_of, decoder_layers, mixer_of, mlp_of
from .refusals import Refusal
from .scenario import Scenario
from .schema import Json

# Each fused attention operator, by the axis of its query that holds the tokens.
ATTENTION_OPERATORS = {
    "_flash_attention_forward": 1,
    "_scaled_dot_product_flash_attention": 2,
    "_scaled_dot_product_flash_attention_for_cpu": 2,
    "_scaled_dot_product_efficient_attention": 2,
    "_scaled_dot_product_cudnn_attention": 2,
}
KEPT_OPERATORS = {
    "keep-attention": [*ATTENTION_OPERATORS],
    "keep-matmuls": [*ATTENTION_OPERATORS, "mm", "addmm", "_grouped_mm"],
}


def recomputed(function: Callable[..., Any], keep: Iterable[str] = (), offload: bool = False) -> Callable[..., Any]:
    """`function`, run again in the backward pass except for the operators named in `keep`."""
    kept = [getattr(aten, name).default for name in keep]
    selective: Json = {"context_fn": lambda: create_selective_checkpoint_contexts(kept)} if kept else {}

    def run(*args: Any, **kwargs: Any) -> Any:
        with torch.autograd.graph.save_on_cpu(pin_memory=True) if offload else contextlib.nullcontext():
            return checkpoint(functools.partial(function, **kwargs), *args, use_reentrant=False, **selective)

    return run


def recompute_core(attention: Any) -> None:
    """The core is a function that the module looks up by a name in its config, so the module gets its own config."""
    kernel = attention.config._attn_implementation
    if kernel == "eager":
        core = sys.modules[type(attention).__module__].eager_attention_forward
    else:
        core = transformers.AttentionInterface()[kernel]
    name = f"recomputed-{kernel}-{attention.config.model_type}"
    transformers.AttentionInterface.register(name, recomputed(core))
    attention.config = copy.copy(attention.config)
    attention.config._attn_implementation = name


def apply_policy(model: Model, scenario: Scenario) -> Model:
    """Give each layer its policy, in place."""
    if set(scenario.policies) == {"none"}:
        return model
    if scenario.offload and model.device.type != "cuda":
        raise Refusal("cannot run offload without real tensors on a GPU: there is no device to move them from.")
    layers = decoder_layers(model)
    if len(layers) != len(scenario.policies):
        raise Refusal(f"cannot find the {len(scenario.policies)} layers of {type(model).__name__} to apply a policy.")
    if "full" in scenario.policies:
        model.activation_checkpointing_enable({"use_reentrant": scenario.reentrant}, offload=scenario.offload)
    for layer, policy in zip(layers, scenario.policies, strict=True):
        layer.gradient_checkpointing = policy == "full"
        match policy:
            case "core-attention" if attention := attention_of(layer):
                recompute_core(attention)
            case "attention" | "mlp" if part := (mixer_of if policy == "attention" else mlp_of)(layer):
                part.forward = recomputed(part.forward)
            case "keep-attention" | "keep-matmuls":
                layer.forward = recomputed(layer.forward, KEPT_OPERATORS[policy], scenario.offload)
    return model
