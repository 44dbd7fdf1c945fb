"""Linear attention, which runs on flash-linear-attention's Triton kernels."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_tensor import FakeTensor

from .models import Model, decoder_layers
from .refusals import Refusal


def linear_attentions(model: Model) -> list[Any]:
    return [layer.linear_attn for layer in decoder_layers(model) if hasattr(layer, "linear_attn")]


@contextlib.contextmanager
def with_delta_kernels(model: Model) -> Iterator[None]:
    """Never transformers' fallback, which keeps far more. On fake tensors the kernels' Python runs without a launch."""
    if not linear_attentions(model):
        yield
        return
    try:
        importlib.import_module("fla.ops")
    except ImportError as error:
        raise Refusal("this model has linear attention. First `pip install flash-linear-attention`.") from error
    with contextlib.ExitStack() as stack:
        if isinstance(next(model.parameters()), FakeTensor):
            runtime = importlib.import_module("triton.runtime")
            for kernel_type in (runtime.JITFunction, runtime.Autotuner, runtime.Heuristics):
                stack.enter_context(mock.patch.object(kernel_type, "run", new=lambda *args, **options: None))
        elif model.device.type != "cuda":
            raise Refusal("linear attention's kernels need a GPU. Pass --tensors fake.")
        yield


@contextlib.contextmanager
def counting_delta_rule(model: Model, count: Callable[[int], None]) -> Iterator[None]:
    """PyTorch does not see a Triton kernel, so its forward FLOPs are counted from the rule, as the estimate's are."""
    with contextlib.ExitStack() as stack:
        for module in linear_attentions(model):

            def after_kernel(norm: torch.nn.Module, inputs: Any, key_size: int = module.head_k_dim) -> None:
                count(6 * key_size * inputs[0].numel())

            stack.enter_context(module.norm.register_forward_pre_hook(after_kernel))
        yield
