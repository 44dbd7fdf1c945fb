"""Counters of bytes and FLOPs."""

import gc
import math
import weakref
from typing import Any, Self

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

from .models import Model, aten
from .policies import ATTENTION_OPERATORS
from .schema import Json


def storages_in(values: Any) -> dict[int, torch.UntypedStorage]:
    storages = (leaf.untyped_storage() for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor))
    return {id(storage): storage for storage in storages}


def storage_bytes(values: Any) -> int:
    return sum(storage.nbytes() for storage in storages_in(values).values())


class FakeMemory(TorchDispatchMode):
    """Fake tensors allocate nothing, so this follows the storages that operators return."""

    def __init__(self, resident_bytes: int) -> None:
        super().__init__()
        self.start = self.live = self.peak = resident_bytes
        self.held = 0

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **kwargs or {})
        inputs = storages_in((args, kwargs))
        for identity, storage in storages_in(result).items():
            if identity not in inputs:
                self.add(storage.nbytes())
                weakref.finalize(storage, self.add, -storage.nbytes())
        if operator is aten._softmax_backward_data.default:
            # CUDA's kernel first multiplies the gradient by the output, into a temporary of their size.
            self.peak = max(self.peak, self.live + result.nbytes)
        return result

    def add(self, size: int) -> None:
        self.live += size
        self.peak = max(self.peak, self.live)

    def forward_ended(self) -> None:
        self.held = self.live - self.start


class CpuMemory:
    """The CPU allocator keeps no totals, so this adds up the events that it sends to the profiler."""

    MARK = "end of the forward pass"

    def __init__(self, resident_bytes: int) -> None:
        self.start = self.peak = resident_bytes
        self.held = 0
        self.profile: Any = torch.autograd.profiler.profile(profile_memory=True, use_kineto=True)

    def __enter__(self) -> Self:
        self.profile.__enter__()
        return self

    def forward_ended(self) -> None:
        with torch.autograd.profiler.record_function(self.MARK):
            pass

    def __exit__(self, *failure: Any) -> None:
        self.profile.__exit__(*failure)
        growth = 0
        for event in sorted(self.profile.kineto_results.events(), key=lambda event: event.start_ns()):
            if event.name() == self.MARK:
                self.held = growth
            elif event.name() == "[memory]":
                growth += event.nbytes()
                self.peak = max(self.peak, self.start + growth)


class CudaMemory:
    """The CUDA allocator's own totals, which include its rounding and the kernels' workspaces."""

    def __enter__(self) -> Self:
        torch.cuda.reset_peak_memory_stats()
        self.start = torch.cuda.memory_allocated()
        return self

    def forward_ended(self) -> None:
        self.held = torch.cuda.memory_allocated() - self.start

    def __exit__(self, *failure: Any) -> None:
        self.peak = torch.cuda.max_memory_allocated()


def operator_flops(operator: Any, args: Any, kwargs: Json, result: Any) -> int:
    """Matrix products only, and attention as every query with every key."""
    name = operator.overloadpacket.__name__
    forward_name = "_flash_attention_forward" if name == "_flash_attention_backward" else name.removesuffix("_backward")
    if forward_name in ATTENTION_OPERATORS:
        is_backward = name != forward_name
        query, key, value = args[1:4] if is_backward else args[:3]
        pairs = math.prod(query.shape[:3]) * key.shape[ATTENTION_OPERATORS[forward_name]]
        # The backward kernel rebuilds the scores, and then forms two gradients for each of the two products.
        score_products, value_products = (3, 2) if is_backward else (1, 1)
        return 2 * pairs * (score_products * query.shape[-1] + value_products * value.shape[-1])
    if name == "_grouped_mm":
        rows, experts = args[:2]
        return 2 * rows.numel() * experts.shape[-1]
    formula = flop_registry.get(operator.overloadpacket)
    return formula(*args, **kwargs, out_val=result) if formula else 0


def is_replaying() -> bool:
    """Autograd turns recording off, and a checkpoint turns it on for its replay.

    A fused kernel or an indexer turns it off again, but the replay's hooks on saved tensors are still there.
    """
    return torch.is_grad_enabled() or torch._C._autograd._top_saved_tensors_default_hooks(True) is not None


class FlopCounter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.forward = self.recompute = self.backward = 0
        self.past_forward = False

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **kwargs or {})
        self.count(operator_flops(operator, args, kwargs or {}, result))
        return result

    def count(self, flops: int) -> None:
        if not self.past_forward:
            self.forward += flops
        elif is_replaying():
            self.recompute += flops
        else:
            self.backward += flops

    def forward_ended(self) -> None:
        self.past_forward = True


def memory_meter(model: Model, resident_bytes: int = 0) -> FakeMemory | CpuMemory | CudaMemory:
    gc.collect()  # Garbage from before must not be freed, or counted, while the meter runs.
    if isinstance(next(model.parameters()), FakeTensor):
        return FakeMemory(resident_bytes)
    return CudaMemory() if model.device.type == "cuda" else CpuMemory(resident_bytes)
