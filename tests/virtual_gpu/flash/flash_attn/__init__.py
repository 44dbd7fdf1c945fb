"""Stands in for the FlashAttention package. PyTorch has the same kernel, which allocates the same tensors."""

from typing import Any

import torch
from torch import Tensor

__version__ = "2.8.3"
aten = torch.ops.aten


# Selective checkpointing knows the kernel by this name.
@torch.library.custom_op("flash_attn::_flash_attn_forward", mutates_args=())
def attend(
    q: Tensor, k: Tensor, v: Tensor, starts_q: Tensor | None, starts_k: Tensor | None, longest_q: int, longest_k: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return aten._flash_attention_forward(q, k, v, starts_q, starts_k, longest_q, longest_k, 0, True, False)[:4]


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, q: Tensor, k: Tensor, v: Tensor, sizes: tuple[Any, ...]) -> Tensor:
        output, *statistics = attend(q, k, v, *sizes)
        context.save_for_backward(q, k, v, output, *statistics)
        context.sizes = sizes
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        *tensors, seed, offset = context.saved_tensors
        return *aten._flash_attention_backward(gradient, *tensors, *context.sizes, 0, True, seed, offset), None


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor | None,
    cu_seqlens_k: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    *_: Any,
    softcap: float = 0.0,
    **__: Any,
) -> Tensor:
    """A window, a scale, a cap or dropout changes no tensor's size. transformers looks for `softcap` by name."""
    return Attention.apply(q, k, v, (cu_seqlens_q, cu_seqlens_k, int(max_seqlen_q), int(max_seqlen_k)))


def flash_attn_func(q: Tensor, k: Tensor, v: Tensor, *_: Any, **__: Any) -> Tensor:
    return flash_attn_varlen_func(q, k, v, None, None, q.shape[1], k.shape[1])


def flash_attn_with_kvcache(*_: Any, **__: Any) -> Tensor:
    raise NotImplementedError("The stand-in is for training.")
