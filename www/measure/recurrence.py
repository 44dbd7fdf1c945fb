"""Gated DeltaNet and Mamba-2, which run on the Triton kernels of flash-linear-attention and mamba-ssm."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_tensor import FakeTensor

from .models import Model, decoder_layers
from .refusals import Refusal

MAMBA_KERNELS = "mamba_ssm.ops.triton.ssd_combined"


def linear_attentions(model: Model) -> list[Any]:
    return [layer.linear_attn for layer in decoder_layers(model) if hasattr(layer, "linear_attn")]


def mambas(model: Model) -> list[Any]:
    return [module for module in model.modules() if hasattr(module, "ssm_state_size")]


def require(module: str, layers: str, packages: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Refusal(f"this model has {layers}. First `pip install {packages}`.") from error


def skip_mambas_cuda_calls(stack: contextlib.ExitStack) -> None:
    """Its convolution is compiled CUDA code, which allocates only its results."""

    def backward(x: torch.Tensor, weight: torch.Tensor, bias: Any, *more: Any) -> tuple[Any, ...]:
        return more[4], torch.empty_like(weight), None if bias is None else torch.empty_like(bias), None

    convolution: dict[str, Any] = {
        "causal_conv1d_fwd_function": lambda x, *_: torch.empty_like(x),
        "causal_conv1d_bwd_function": backward,
    }
    stack.enter_context(mock.patch.multiple(MAMBA_KERNELS, **convolution))
    # These two size only partial sums of a few bytes.
    gpu, tuned = mock.Mock(multi_processor_count=132), mock.MagicMock()
    tuned.kwargs.__getitem__.return_value = 64
    stack.enter_context(
        mock.patch.multiple(torch.cuda, device=contextlib.nullcontext, get_device_properties=lambda _: gpu)
    )
    stack.enter_context(mock.patch("triton.runtime.Autotuner.best_config", tuned, create=True))


@contextlib.contextmanager
def with_recurrent_kernels(model: Model) -> Iterator[None]:
    """Never transformers' fallback, which keeps far more. On fake tensors the kernels' Python runs without a launch."""
    if linear_attentions(model):
        require("fla.ops", "linear attention", "flash-linear-attention")
    elif mambas(model):
        require(MAMBA_KERNELS, "Mamba layers", "--no-build-isolation mamba-ssm causal-conv1d")
    else:
        yield
        return
    with contextlib.ExitStack() as stack:
        if isinstance(next(model.parameters()), FakeTensor):
            runtime = importlib.import_module("triton.runtime")
            for kernel_type in (runtime.JITFunction, runtime.Autotuner, runtime.Heuristics):
                stack.enter_context(mock.patch.object(kernel_type, "run", new=lambda *args, **options: None))
            if mambas(model):
                skip_mambas_cuda_calls(stack)
        elif model.device.type != "cuda":
            raise Refusal("the kernels of this model's recurrent layers need a GPU. Pass --tensors fake.")
        yield


@contextlib.contextmanager
def counting_recurrences(model: Model, count: Callable[[int], None]) -> Iterator[None]:
    """PyTorch does not see a Triton kernel, so its forward FLOPs are counted by definition, as in the estimate."""

    def count_each_value(flops: int, module: torch.nn.Module, inputs: Any) -> None:
        count(flops * inputs[0].numel())

    def count_each_token(flops: int, module: torch.nn.Module, inputs: Any) -> None:
        count(flops * inputs[0].shape[:-1].numel())

    with contextlib.ExitStack() as stack:
        for net in linear_attentions(model):
            stack.enter_context(
                net.norm.register_forward_pre_hook(functools.partial(count_each_value, 6 * net.head_k_dim))
            )
        for mamba in mambas(model):
            flops = 4 * mamba.intermediate_size * mamba.ssm_state_size
            stack.enter_context(mamba.in_proj.register_forward_pre_hook(functools.partial(count_each_token, flops)))
        yield
