"""Gives small tensors on the virtual GPU their true values, by running their operators on the CPU as well.

Token ids, masks, positions and counts decide which branches a trainer takes and how large its next tensors are.
The CUDA kernel is still called, so the allocations are the real ones.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

MOST_INTEGERS, MOST_FLOATS = 1 << 21, 1 << 12
# The size of these operators' result depends on values, so the CPU's result is copied over.
SIZED_BY_VALUE = {
    "nonzero",
    "masked_select",
    "_unique",
    "_unique2",
    "unique_dim",
    "unique_consecutive",
    "bincount",
    "repeat_interleave",
}
UNTOUCHED = (
    "empty",
    "resize",
    "set_",
    "view",
    "as_strided",
    "_reshape_alias",
    "unfold",
    "record_stream",
    "is_",
    "_local_scalar",
    "_fused",
    "_cudnn",
    "_amp",
    "pow",
)
library = torch.library.Library("aten", "IMPL")


def on_gpu(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor) and leaf.is_cuda]


def small(tensor: torch.Tensor) -> bool:
    return tensor.numel() <= (MOST_FLOATS if tensor.is_floating_point() else MOST_INTEGERS)


def alias(value: Any) -> Any:
    """The same memory as a CPU tensor."""
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if not (isinstance(value, torch.Tensor) and value.is_cuda):
        return value
    storage = value.untyped_storage()
    memory = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), torch.device("cpu"), storage.nbytes())
    return torch.empty(0, dtype=value.dtype, device="cpu").set_(
        memory, value.storage_offset(), value.shape, value.stride()
    )


def calm(tensor: torch.Tensor) -> None:
    """What an empty kernel left unwritten can read as an overflow, and a trainer would then skip its step."""
    if tensor.is_floating_point() and tensor.numel() > 1 and tensor.is_contiguous():
        tensor.masked_fill_(~(tensor.abs() < 1e4), 0)


@functools.cache
def takes_tensors(operator: Any) -> list[bool]:
    return [isinstance(argument.type, torch.TensorType) for argument in operator._schema.arguments]


def wrapped(operator: Any, args: tuple[Any, ...]) -> list[Any]:
    """The dispatcher hands Python a plain number where the kernel expects a tensor."""
    pairs = zip(args, takes_tensors(operator), strict=False)
    return [torch.tensor(arg, device="cpu") if wants and isinstance(arg, int | float) else arg for arg, wants in pairs]


def with_values(operator: Any, kernel: Any) -> Callable[..., Any]:
    name, mutates = operator.overloadpacket.__name__, operator._schema.is_mutable

    def on_cpu(args: Any, kwargs: Any) -> Any:
        for tensor in on_gpu(args):
            calm(alias(tensor))
        return operator(*tree_map(alias, args), **tree_map(alias, kwargs))

    def run(keys: Any, *args: Any, **kwargs: Any) -> Any:
        known = all(map(small, on_gpu((args, kwargs))))
        if known and name in SIZED_BY_VALUE and not mutates:
            return tree_map(lambda tensor: tensor.cuda(), on_cpu(args, kwargs))
        result = kernel.call_boxed(keys, *wrapped(operator, args), **kwargs)
        outputs = on_gpu(args[:1] if result is None else result)
        if not any(map(small, outputs)):
            return result
        if known and all(map(small, outputs)):
            try:
                values = on_cpu(args, kwargs)
                if not mutates:
                    for output, value in zip(outputs, tree_leaves(values), strict=False):
                        alias(output).copy_(value)
                return result
            except (RuntimeError, IndexError, TypeError):
                pass  # no CPU kernel, or inputs that an empty kernel left behind
        for output in filter(small, outputs):
            alias(output).zero_()
        return result

    return run


def unless_large(operator: Any, kernel: Any) -> Callable[..., Any]:
    """Leaves weights on the host unwritten, so that they take no memory."""

    def run(keys: Any, tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        large = tensor.is_floating_point() and tensor.numel() > MOST_INTEGERS
        return tensor if large else kernel.call_boxed(keys, *wrapped(operator, (tensor, *args)), **kwargs)

    return run


def install() -> None:
    aten = torch.ops.aten
    for writer in (aten.copy_.default, aten.zero_.default, aten.normal_.default, aten.uniform_.default):
        library.impl(writer, unless_large(writer, torch.library.get_kernel(writer, "CPU")), "CPU", with_keyset=True)

    for qualified in torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"):
        space, _, full = qualified.partition("::")
        name, _, overload = full.partition(".")
        if space == "aten" and not name.startswith(UNTOUCHED):
            operator = getattr(getattr(aten, name), overload or "default")
            library.impl(
                operator, with_values(operator, torch.library.get_kernel(operator, "CUDA")), "CUDA", with_keyset=True
            )

    # copy_ has one kernel for all devices, which launches a CUDA kernel when it changes the type or the strides.
    copy = aten.copy_.default
    library.impl(copy, with_values(copy, torch.library.get_kernel(copy, "CUDA")), "CUDA", with_keyset=True)

    # It counts the values of a mask that is too large to have any. The count is that of the images' embeddings.
    library.impl(aten.masked_scatter_backward.default, lambda gradient, _, sizes: gradient.new_empty(sizes), "CUDA")
