"""Counts the bytes of the tensors that are alive, and leaves out what a CPU's kernels take inside."""

import gc
from typing import Any

import torch
from torch.distributed.tensor import DTensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

PRODUCTS = (torch.ops.aten.mm.default, torch.ops.aten.addmm.default, torch.ops.aten.bmm.default)


class LiveBytes(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.storages: dict[int, StorageWeakRef] = {}
        self.peak = 0
        for found in gc.get_objects():
            if issubclass(type(found), torch.Tensor):
                self.track(found)

    def track(self, tensor: torch.Tensor) -> None:
        tensor = tensor._local_tensor if isinstance(tensor, DTensor) else tensor
        is_wrapper = hasattr(tensor, "__tensor_flatten__")
        if not is_wrapper and tensor.untyped_storage().device.type == "cpu":
            reference = StorageWeakRef(tensor.untyped_storage())
            self.storages[reference.cdata] = reference

    def now(self) -> int:
        """FSDP resizes storages, so each is asked again."""
        total = 0
        for key in list(self.storages):
            if (storage := torch.UntypedStorage._new_with_weak_ptr(key)) is None:
                del self.storages[key]
            else:
                total += storage.nbytes()
        return total

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if DTensor in types:
            return NotImplemented  # It comes back with the local tensors.
        if function in PRODUCTS and arguments[-1].dtype == torch.bfloat16:
            # Most CPUs emulate bf16 products, slowly.
            result = function(*(factor.float() for factor in arguments), **(options or {})).bfloat16()
        else:
            result = function(*arguments, **(options or {}))
        known = len(self.storages)
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor):
                self.track(tensor)
        if len(self.storages) > known:
            self.peak = max(self.peak, self.now())
        return result
