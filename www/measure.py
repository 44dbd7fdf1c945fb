#!/usr/bin/env python3
# /// script
# requires-python = ">=3.11"
# dependencies = ["torch>=2.11", "transformers>=5.27.1,<6", "peft>=0.22", "psutil"]
# ///
"""Run a Recompute Tax scenario in PyTorch and write its audit record.

    uv run measure.py scenario.json --max-tax 35 --output record.json

The model is built from its config with random weights; nothing is downloaded.
The scenario runs as written, and its baseline with no recomputation.

With a CUDA GPU, memory, FLOPs and step time are measured. A baseline too large
for the GPU is traced on fake tensors, which have shapes but no data. With no
GPU, both runs are traced. measurement.sources tells each figure's origin.

Exit status: 0 if a record was written, 2 if the input or the run was refused.
"""

from __future__ import annotations

import argparse
import contextlib
import copy
import dataclasses
import datetime
import difflib
import functools
import gc
import json
import math
import os
import re
import statistics
import sys
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NoReturn, Self
from unittest import mock


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", metavar="FILE", help="a record or a scenario, in JSON; - reads standard input")
    parser.add_argument("--max-tax", type=float, metavar="PERCENT", help="the FLOP tax limit (default: the record's)")
    parser.add_argument("--population", metavar="TEXT", help="what the figures describe (default: a summary)")
    parser.add_argument("--output", type=Path, metavar="PATH", help="where the record goes (default: standard output)")
    parser.add_argument(
        "--tensors",
        choices=["auto", "real", "fake"],
        default="auto",
        help="auto is real on a GPU and fake without one; real without a GPU suits small models only",
    )
    return parser.parse_args()


def progress(message: str) -> None:
    print(f"measure.py: {message}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    parse_arguments()  # --help and usage errors should not wait for, or need, the imports below.

os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Otherwise the profiler logs each start and stop, and a missing GPU.

try:
    import psutil
    import torch
    import transformers
    from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
    from torch.nn import functional
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves
    from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts
    from torch.utils.flop_counter import flop_registry
    from transformers.modeling_layers import GradientCheckpointingLayer
except ImportError as missing:
    if __name__ != "__main__":
        raise
    progress(f"{missing}. Start it with `uv run measure.py`, or first `pip install torch transformers peft`.")
    sys.exit(2)

Json = dict[str, Any]
Model = Any  # a transformers causal language model
Tensors = Literal["fake", "cpu", "cuda"]


class Refusal(Exception):
    """An input or a run that this script cannot handle, in words for the user."""


# Scenarios

POLICIES = ("none", "core-attention", "attention", "mlp", "keep-matmuls", "keep-attention", "full")
WHOLE_LAYER_POLICIES = ("keep-matmuls", "keep-attention", "full")
# The model types that the estimator knows, for which it pays no heed to treat_as.
FAMILIES = (
    *("llama", "mistral", "qwen2", "qwen3", "gemma2", "gemma3_text", "phi3", "gpt_neox", "gpt2", "mixtral"),
    *("qwen3_moe", "gpt_oss", "deepseek_v2", "deepseek_v3"),
)
HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
LARGEST_COUNT = 2**27

CHOICES = {
    "mode": ("training", "prefill"),
    "attention": ("flash", "sdpa", "eager"),
    "precision": ("bf16", "bf16-autocast", "fp16", "fp16-autocast", "fp32"),
    "optimizer": ("adamw", "adamw-foreach", "none"),
    "loss": ("plain", "chunked"),
    "lora_targets": ("all-linear", "attention"),
    "logits": ("last", "all"),
}
TOKEN_COUNTS = ("sequence_length", "loss_chunk_tokens", "chunk_tokens")
COUNTS = (*TOKEN_COUNTS, "micro_batch", "gradient_accumulation", "every_n_layers", "lora_rank")
SWITCHES = ("reentrant", "offload")
PARALLEL_SIZES = (
    "tensor_parallel",
    "context_parallel",
    "pipeline_parallel",
    "virtual_stages",
    "expert_parallel",
    "data_parallel",
)
ONLY_IN_MODE = {
    "training": {
        *("gradient_accumulation", "optimizer", "loss", "loss_chunk_tokens", "policy", "every_n_layers"),
        *("reentrant", "offload", "lora_rank", "lora_targets", "lora_dropout"),
    },
    "prefill": {"chunk_tokens", "kv_dtype", "logits", "evicted_fraction"},
}
# These steer the estimator or the planner, or need several GPUs to matter.
PASSED_THROUGH = (
    *("gpu", "reserve_gib", "attention_flops", "sequence_parallel", "zero_stage", "utilisation", "allow_offload"),
    *("allow_fused_loss", "latency_budget_ms", "gpu_memory_utilization", "max_sequences"),
)
KEYS = {"model", "treat_as", "stack", "weight_dtype", *CHOICES, *COUNTS, *PARALLEL_SIZES, *PASSED_THROUGH}.union(
    *ONLY_IN_MODE.values()
)

# Capacity in GiB as PyTorch reports it, dense 16-bit TFLOP/s, and memory bandwidth in GB/s.
GPUS = {
    "a100-40": (39.49, 312, 1555),
    "a100-80": (79.15, 312, 2039),
    "h100-sxm": (79.18, 989, 3350),
    "h100-pcie": (79.11, 756, 2000),
    "h200": (139.80, 989, 4800),
    "b200": (178.35, 2250, 8000),
    "l40s": (44.39, 362, 864),
    "l4": (22.03, 121, 300),
    "a10g": (22.06, 70, 600),
    "rtx-3090": (23.68, 71, 936),
    "rtx-4090": (23.53, 165.2, 1008),
    "rtx-5090": (31.34, 209.5, 1792),
    "rtx-a6000": (47.43, 154.8, 768),
    "t4": (14.56, 65, 320),
    "v100-32": (31.73, 125, 900),
    "mi300x": (191.98, 1307, 5300),
}


@dataclasses.dataclass(frozen=True)
class Scenario:
    """The part of a scenario that decides what runs. `read_scenario` makes one from JSON."""

    config: Any
    sequence_length: int
    policies: tuple[str, ...]  # one for each layer
    mode: str = "training"
    micro_batch: int = 1
    gradient_accumulation: int = 1
    attention: str = "flash"
    precision: str = "bf16"
    optimizer: str = "adamw"
    loss: str = "plain"
    loss_chunk_tokens: int = 1024
    lora_rank: int | None = None
    lora_targets: str = "all-linear"
    lora_dropout: float = 0.0
    reentrant: bool = False
    offload: bool = False
    chunk_tokens: int | None = None
    logits: str = "last"

    def baseline(self) -> Scenario:
        """The same run with nothing recomputed, offloaded or chunked."""
        policies = ("none",) * len(self.policies)
        return dataclasses.replace(
            self, policies=policies, loss="plain", reentrant=False, offload=False, chunk_tokens=None
        )


def shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."


def suggestion(word: Any, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(str(word), sorted(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def read_choice(key: str, value: Any, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise Refusal(f"cannot run {key} {shown(value)}; the choices here are {', '.join(choices)}.")
    return str(value)


def read_count(key: str, value: Any) -> int:
    count = value
    if key in TOKEN_COUNTS and isinstance(value, str) and (parts := re.fullmatch(r"(\d+\.?\d*) ?([kKmM]?)", value)):
        count = float(parts[1]) * {"": 1, "k": 2**10, "m": 2**20}[parts[2].lower()]
    if not is_number(count) or count != int(count) or not 1 <= count <= LARGEST_COUNT:
        raise Refusal(f"{key} must be a whole number from 1 to {LARGEST_COUNT:,}, not {shown(value)}.")
    return int(count)


def read_config(model: Any, treat_as: Any) -> Any:
    if isinstance(model, str):
        raise Refusal(
            f"model is only the name {shown(model)}, and this script needs the model's dimensions. To get a file that "
            "has them, run `recompute-tax record FILE --max-tax 100 > record.json` on this one, or open it on the "
            "page and press Export JSON. Then run this script on the new file."
        )
    if not isinstance(model, dict):
        raise Refusal(f"model must be the object in a config.json, not {shown(model)}.")
    language_model = model["text_config"] if isinstance(model.get("text_config"), dict) else model
    # Quantisation is not applied, and code that a config points to is never fetched.
    fields = {k: copy.deepcopy(v) for k, v in language_model.items() if k not in ("quantization_config", "auto_map")}
    stated = fields.pop("model_type", model.get("model_type"))
    family = stated if stated in FAMILIES else treat_as or stated
    if not isinstance(family, str):
        raise Refusal("model has no model_type. Add it, or name a family in treat_as.")
    if family not in transformers.CONFIG_MAPPING or (
        transformers.CONFIG_MAPPING[family] not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    ):
        raise Refusal(
            f"transformers {transformers.__version__} has no causal language model of type {shown(family)}. "
            "Name a family with the same layers in treat_as."
        )
    with failures_explained("transformers rejects the model's config"):
        # JSON does not tell 30 from 30.0, and transformers refuses the first where it declares a float.
        for field in dataclasses.fields(transformers.CONFIG_MAPPING[family]):
            declared = set(re.findall(r"\w+", str(field.type)))
            if type(fields.get(field.name)) is int and "float" in declared and "int" not in declared:
                fields[field.name] = float(fields[field.name])
        config = transformers.AutoConfig.for_model(family, **fields).get_text_config()
    for dimension in ("num_hidden_layers", "hidden_size", "vocab_size"):
        read_count(f"the model's {dimension}", getattr(config, dimension, None))
    config.pad_token_id = None  # Nothing is padded, and a family's default can lie outside a smaller vocabulary.
    return config


def read_policies(policy: Any, every: int, layers: int) -> tuple[str, ...]:
    if not isinstance(policy, list):
        name = read_choice("policy", policy, POLICIES)
        return tuple("none" if index % every else name for index in range(layers))
    policies: list[str] = []
    for run in policy:
        if not isinstance(run, dict) or set(run) != {"policy", "layers"}:
            raise Refusal(f'a run of layers looks like {{"policy": "full", "layers": 24}}, not {shown(run)}.')
        count = read_count("a run's layers", run["layers"])
        if len(policies) + count > layers:
            raise Refusal(f"the runs in policy are longer than the model, which has {layers} layers.")
        policies += [read_choice("policy", run["policy"], POLICIES)] * count
    return tuple(policies + ["none"] * (layers - len(policies)))


def refuse_what_cannot_run(given: Json, precision: str) -> None:
    for key in PARALLEL_SIZES:
        if read_count(key, given.get(key, 1)) > 1:
            raise Refusal(f"cannot run {key} {given[key]}: this script measures one GPU.")
    read_choice("stack", given.get("stack", "transformers"), ("transformers",))
    for key in ("weight_dtype", "kv_dtype"):
        if given.get(key, precision) != precision:
            raise Refusal(f"cannot run {key} {shown(given[key])}: weights and cache are kept in {precision} here.")
    if given.get("evicted_fraction", 0) != 0:
        raise Refusal(f"cannot run evicted_fraction {shown(given['evicted_fraction'])}: eviction needs a server.")


def read_scenario(document: Json) -> Scenario:
    """Check a scenario's JSON object, in which null means absent; raises Refusal."""
    for key in document:
        if key not in KEYS:
            raise Refusal(f"a scenario has no key {shown(key)}.{suggestion(key, KEYS)}")
    given = {key: value for key, value in document.items() if value is not None}
    for key in ("model", "sequence_length"):
        if key not in given:
            raise Refusal(f"the scenario has no {key}.")
    mode = read_choice("mode", given.get("mode", "training"), CHOICES["mode"])
    idle = ONLY_IN_MODE["prefill" if mode == "training" else "training"]
    given = {key: value for key, value in given.items() if key not in idle}

    values: Json = {key: read_choice(key, given[key], choices) for key, choices in CHOICES.items() if key in given}
    values |= {key: read_count(key, given[key]) for key in COUNTS if key in given}
    refuse_what_cannot_run(given, values.get("precision", Scenario.precision))
    for key in SWITCHES:
        values[key] = given.get(key, False)
        if not isinstance(values[key], bool):
            raise Refusal(f"{key} must be true or false, not {shown(values[key])}.")
    dropout = given.get("lora_dropout", 0)
    if not is_number(dropout) or not 0 <= dropout < 1:
        raise Refusal(f"lora_dropout must be at least 0 and below 1, not {shown(dropout)}.")

    config = read_config(given["model"], given.get("treat_as"))
    policies = read_policies(given.get("policy", "none"), values.pop("every_n_layers", 1), config.num_hidden_layers)
    values["offload"] &= any(policy in WHOLE_LAYER_POLICIES for policy in policies)
    return Scenario(config=config, policies=policies, lora_dropout=dropout, **values)


@contextlib.contextmanager
def failures_explained(context: str) -> Iterator[None]:
    """PyTorch and transformers reject a config with any exception type; their words name the cause."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(f"{context}: {' '.join(str(error).split())[:400] or type(error).__name__}") from error


# Models and policies

aten = torch.ops.aten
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
# transformers builds no mask for a kernel name that it does not know, and looks for a package if it has "flash" in it.
FUSED_KERNEL = "fused"


def fused_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """The `flash` kernel: on a GPU, the FlashAttention-2 inside PyTorch; on a CPU, one that keeps the same tensors."""
    value_width, scale = value.shape[-1], options.get("scaling")
    if value_width != query.shape[-1]:
        value = functional.pad(value, (0, query.shape[-1] - value_width))
    if query.is_cuda:
        # scaled_dot_product_attention takes neither a window nor a chunk of queries without a mask. This operator does.
        dtype = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else query.dtype
        window = options.get("sliding_window")
        output, *_ = aten._flash_attention_forward(
            *(tensor.to(dtype).transpose(1, 2) for tensor in (query, key, value)),
            cum_seq_q=None,
            cum_seq_k=None,
            max_q=query.shape[2],
            max_k=key.shape[2],
            dropout_p=options.get("dropout", 0.0),
            is_causal=True,
            return_debug_mask=False,
            scale=scale,
            window_size_left=window - 1 if window else None,
            window_size_right=0 if window else None,
        )
    else:
        attend = functools.partial(functional.scaled_dot_product_attention, is_causal=True, enable_gqa=True)
        output = attend(query, key, value, scale=scale).transpose(1, 2)
    return output[..., :value_width].contiguous(), None


def decoder_layers(model: Model) -> list[Any]:
    return [module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)]


def part_of(layer: torch.nn.Module, *names: str) -> Any:
    for name in names:
        if hasattr(layer, name):
            return getattr(layer, name)
    raise Refusal(f"{type(layer).__name__} has no module named {' or '.join(names)}, which this scenario acts on.")


def attention_of(layer: torch.nn.Module) -> Any:
    return part_of(layer, "self_attn", "attn", "attention")


def add_adapters(model: Model, rank: int, scenario: Scenario) -> None:
    import peft  # Slow to import, and only LoRA needs it.

    targets: str | list[str] = "all-linear"
    if scenario.lora_targets == "attention":
        projections = {module for layer in decoder_layers(model) for module in attention_of(layer).children()}
        linear = (torch.nn.Linear, transformers.pytorch_utils.Conv1D)
        targets = [name for name, module in model.named_modules() if module in projections and type(module) in linear]
    config = peft.LoraConfig(r=rank, lora_dropout=scenario.lora_dropout, target_modules=targets)
    peft.get_peft_model(model, config)  # Changes the model in place.


def make_fake(model: Model) -> None:
    """Swap a meta model's tensors for fake CPU ones, which choose kernels as a real device does."""
    with FakeTensorMode(allow_non_fake_inputs=True):

        @functools.cache  # Tied weights stay tied.
        def fake(meta: torch.Tensor) -> torch.Tensor:
            tensor = torch.empty(meta.shape, dtype=meta.dtype)
            return torch.nn.Parameter(tensor, meta.requires_grad) if isinstance(meta, torch.nn.Parameter) else tensor

        for module in model.modules():
            for table in (module._parameters, module._buffers):
                table.update({name: fake(meta) for name, meta in table.items() if meta is not None})


def build_model(scenario: Scenario, tensors: Tensors) -> Model:
    """The scenario's model with its kernel, precision and adapters, the same random weights each time and no policy."""
    if tensors == "cuda" and scenario.attention == "flash":
        if scenario.precision == "fp32":
            raise Refusal("no GPU has a flash kernel for fp32. Set attention to sdpa, or pass --tensors fake.")
        if torch.cuda.get_device_capability() < (8, 0):
            raise Refusal("this GPU is too old for the flash kernel. Set attention to sdpa, or pass --tensors fake.")
    transformers.AttentionInterface.register(FUSED_KERNEL, fused_attention)
    torch.manual_seed(0)
    with torch.device("meta" if tensors == "fake" else tensors):
        model = transformers.AutoModelForCausalLM.from_config(
            copy.deepcopy(scenario.config),
            dtype=HALF_TYPES.get(scenario.precision, torch.float32),
            attn_implementation=FUSED_KERNEL if scenario.attention == "flash" else scenario.attention,
        )
        if scenario.lora_rank:
            add_adapters(model, scenario.lora_rank, scenario)
    if tensors == "fake":
        make_fake(model)
    # Past the end of a learned position table, a GPU fails with an assertion that names no cause.
    elif (table := getattr(model.base_model, "wpe", None)) and scenario.sequence_length > table.num_embeddings:
        raise Refusal(f"the model has {table.num_embeddings:,} positions, fewer than sequence_length.")
    return model.train(scenario.mode == "training")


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
            case "core-attention":
                recompute_core(attention_of(layer))
            case "attention" | "mlp":
                part = attention_of(layer) if policy == "attention" else part_of(layer, "mlp", "feed_forward")
                part.forward = recomputed(part.forward)
            case "keep-attention" | "keep-matmuls":
                layer.forward = recomputed(layer.forward, KEPT_OPERATORS[policy], scenario.offload)
    return model


# Meters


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


class FlopCounter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.forward = self.recompute = self.backward = 0
        self.past_forward = False

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **kwargs or {})
        flops = operator_flops(operator, args, kwargs or {}, result)
        if not self.past_forward:
            self.forward += flops
        elif torch.is_grad_enabled():  # Autograd turns recording off, and a checkpoint turns it on for its replay.
            self.recompute += flops
        else:
            self.backward += flops
        return result

    def forward_ended(self) -> None:
        self.past_forward = True


# Runs

IGNORED_LABEL = -100


@dataclasses.dataclass(frozen=True)
class Figures:
    held_bytes: int
    peak_bytes: int
    forward_flops: int
    recompute_flops: int
    backward_flops: int
    step_time_ms: float | None = None  # on a GPU only


@contextlib.contextmanager
def as_on_a_gpu(model: Model) -> Iterator[None]:
    """Make a CPU or fake model keep the tensors that it would keep on a GPU."""
    attend = functional.scaled_dot_product_attention

    def dropout(values: torch.Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> torch.Tensor:
        if not training or p == 0:
            return values
        # CUDA's dropout is this operator, whose mask is one byte an element; the CPU's own is as wide as the values.
        return aten.native_dropout(values, p, True)[0]

    def attend_fused(*args: Any, dropout_p: float = 0.0, **options: Any) -> torch.Tensor:
        # CUDA's fused kernels drop scores without storing them, where the CPU would fall back to unfused attention.
        return attend(*args, **options)

    with contextlib.ExitStack() as stack:
        if model.device.type == "cpu":
            stack.enter_context(mock.patch.multiple(functional, dropout=dropout))
            stack.enter_context(mock.patch.multiple(functional, scaled_dot_product_attention=attend_fused))
        if isinstance(weight := next(model.parameters()), FakeTensor):
            stack.enter_context(weight.fake_mode)
            # Unable to read fake positions, transformers would assume packed sequences and build a mask for them.
            masks = transformers.masking_utils
            stack.enter_context(mock.patch.object(masks, "find_packed_sequence_indices", return_value=None))
        yield


def random_tokens(model: Model, scenario: Scenario) -> torch.Tensor:
    torch.manual_seed(0)  # Dropout then draws the same masks under every policy, too.
    shape = (scenario.micro_batch, scenario.sequence_length)
    return torch.randint(scenario.config.vocab_size, shape, device=model.device)


def chunked_loss(model: Model, tokens: torch.Tensor, chunk_tokens: int) -> torch.Tensor:
    def summed_loss(states: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        logits = model.get_output_embeddings()(states).float()
        return functional.cross_entropy(logits, labels, ignore_index=IGNORED_LABEL, reduction="sum")

    states = model.base_model(input_ids=tokens, use_cache=False).last_hidden_state
    labels = functional.pad(tokens[:, 1:], (0, 1), value=IGNORED_LABEL)
    chunks = zip(states.flatten(0, 1).split(chunk_tokens), labels.flatten().split(chunk_tokens), strict=True)
    loss: Any = sum(recomputed(summed_loss)(*chunk) for chunk in chunks)
    return loss / max(1, tokens[:, 1:].numel())


def filled_cache(model: Model, tokens: torch.Tensor, scenario: Scenario) -> Any:
    options = {"use_cache": True, "logits_to_keep": 1 if scenario.logits == "last" else 0}
    cache = None
    with torch.no_grad():
        for chunk in tokens.split(scenario.chunk_tokens or scenario.sequence_length, dim=1):
            cache = model(input_ids=chunk, cache=cache, **options).cache
    return cache


def forward(model: Model, scenario: Scenario, tokens: torch.Tensor) -> Any:
    """The loss in training, the cache in prefill."""
    half, _, autocast = scenario.precision.partition("-")
    with torch.autocast(tokens.device.type, HALF_TYPES.get(half), enabled=bool(autocast)):
        if scenario.mode == "prefill":
            return filled_cache(model, tokens, scenario)
        if scenario.loss == "chunked":
            return chunked_loss(model, tokens, scenario.loss_chunk_tokens)
        return model(input_ids=tokens, labels=tokens, use_cache=False).loss


class Step:
    """The last micro-batch of a step in mid-training, or one prompt's prefill."""

    def __init__(self, model: Model, scenario: Scenario) -> None:
        self.model, self.scenario = model, scenario
        self.tokens = random_tokens(model, scenario)
        self.optimizer = None
        if scenario.mode == "prefill":
            return
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        for weight in trained:
            weight.grad = torch.zeros_like(weight)
        if scenario.optimizer != "none":
            fused = scenario.optimizer == "adamw"
            # A rate of zero does the same work and keeps the random weights from diverging.
            self.optimizer = torch.optim.AdamW(trained, lr=0.0, eps=1e-6, fused=fused, foreach=not fused)
            self.optimizer.step()  # AdamW allocates its state on first use.
        self.reset()

    def reset(self) -> None:
        self.model.zero_grad(set_to_none=self.scenario.gradient_accumulation == 1)

    def resident_bytes(self) -> int:
        weights = list(self.model.parameters())
        state = list(self.optimizer.state.values()) if self.optimizer else []
        return storage_bytes([weights, [w.grad for w in weights], list(self.model.buffers()), state, self.tokens])

    def run(self, *meters: Any) -> None:
        with contextlib.ExitStack() as stack:
            for meter in meters:
                stack.enter_context(meter)
            result = forward(self.model, self.scenario, self.tokens)
            for meter in meters:
                meter.forward_ended()
            if self.scenario.mode == "training":
                result.backward()
            if self.optimizer:
                self.optimizer.step()
        self.reset()

    def milliseconds(self) -> float:
        """The median of up to five steps; a slow step is steady enough to need fewer."""
        seconds: list[float] = []
        while len(seconds) < 5 and sum(seconds) < 1:
            torch.cuda.synchronize()
            start = time.perf_counter()
            self.run()
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
        return round(1000 * statistics.median(seconds), 1)


def memory_meter(model: Model, resident_bytes: int = 0) -> FakeMemory | CpuMemory | CudaMemory:
    gc.collect()  # Garbage from before must not be freed, or counted, while the meter runs.
    if isinstance(next(model.parameters()), FakeTensor):
        return FakeMemory(resident_bytes)
    return CudaMemory() if model.device.type == "cuda" else CpuMemory(resident_bytes)


def measure(model: Model, scenario: Scenario) -> Figures:
    """Run one step of a model as it stands; the scenario's policy is `apply_policy`'s business."""
    with as_on_a_gpu(model):
        step, flops = Step(model, scenario), FlopCounter()
        memory = memory_meter(model, step.resident_bytes())
        if isinstance(memory, FakeMemory):
            step.run(flops, memory)
        else:
            # Any dispatch mode stops autograd from adding gradients in place, so the counter gets a step to itself.
            step.run(flops)
            gc.collect()
            step.run(memory)
        milliseconds = step.milliseconds() if isinstance(memory, CudaMemory) else None
    return Figures(memory.held, memory.peak, flops.forward, flops.recompute, flops.backward, milliseconds)


def held_bytes(model: Model, scenario: Scenario) -> int:
    """Only the forward pass, which can fit where a whole step does not."""
    with as_on_a_gpu(model):
        tokens = random_tokens(model, scenario)
        with memory_meter(model) as memory:
            result = forward(model, scenario, tokens)
            memory.forward_ended()
            del result
    return memory.held


def gradients(model: Model, scenario: Scenario) -> dict[str, torch.Tensor]:
    """One micro-batch's gradients by parameter name, from the same tokens on every call."""
    with as_on_a_gpu(model):
        model.zero_grad()
        forward(model, scenario, random_tokens(model, scenario)).backward()
    found = {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}
    model.zero_grad()
    return found


def run_scenario(scenario: Scenario, tensors: Tensors) -> Figures:
    return measure(apply_policy(build_model(scenario, tensors), scenario), scenario)


def empty_gpu() -> None:
    gc.collect()  # A wrapped forward method and its module refer to each other.
    torch.cuda.empty_cache()


def if_it_fits(run: Callable[[], Any]) -> Any:
    """What `run` returns, or None if the GPU runs out of memory. Either way the GPU is empty afterwards."""
    try:
        result = run()
    except torch.OutOfMemoryError:
        result = None
    empty_gpu()
    return result


# Records


def read_document(name: str) -> Json:
    def without_repeats(pairs: list[tuple[str, Any]]) -> Json:
        members: Json = {}
        for key, value in pairs:
            if key in members:
                raise Refusal(f"the key {shown(key)} stands twice.")
            members[key] = value
        return members

    def not_a_number(text: str) -> NoReturn:
        raise Refusal(f"{text[:40]} is not a number that JSON can hold.")

    def finite(text: str) -> float:
        return float(text) if math.isfinite(float(text)) else not_a_number(text)

    label = "standard input" if name == "-" else name
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
        document = json.loads(data, object_pairs_hook=without_repeats, parse_constant=not_a_number, parse_float=finite)
    except OSError as error:
        raise Refusal(f"cannot read {label}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{label} is not JSON: {error}.") from error
    if not isinstance(document, dict):
        raise Refusal(f"{label} must hold one JSON object, a record or a scenario.")
    return document


def folded(key: str) -> str:
    """A record's keys may come in any letter case and word style."""
    return re.sub(r"[\s_-]", "", key).lower()


def field_of(record: Json, key: str) -> Any:
    return next((value for name, value in record.items() if folded(name) == folded(key)), None)


def split_document(document: Json) -> tuple[Json, Json]:
    """The record, empty for a bare scenario, and the scenario."""
    if isinstance(scenario := field_of(document, "scenario"), dict):
        return document, scenario
    if field_of(document, "forward_flops_tflops") is not None or scenario is not None:
        raise Refusal("this record has no scenario object, so there is nothing to run.")
    if "model_type" in document:
        raise Refusal('this is a model\'s config. Put it in a scenario: {"model": {...}, "sequence_length": "32k"}.')
    return {}, document


def read_gpu(gpu: Any) -> Json:
    if isinstance(gpu, str) and gpu in GPUS:
        return dict(zip(("vram_gib", "tflops", "bandwidth_gb_per_s"), GPUS[gpu], strict=True))
    if isinstance(gpu, dict) and is_number(gpu.get("vram_gib")) and gpu["vram_gib"] > 0:
        return gpu
    raise Refusal(f"gpu must be an object with a positive vram_gib, or one of {', '.join(GPUS)}; not {shown(gpu)}.")


def real_gpu(stated: Json) -> Json:
    device = torch.cuda.get_device_properties()
    capacity = round(device.total_memory / 2**30, 2)
    # Rates belong to one card. The A100 and the H100 have the same capacity, so the rates' owner is checked by name.
    words = set(re.findall(r"[a-z]+\d+[a-z]*|\d{4}", device.name.lower()))
    named = bool(words & set(re.findall(r"[a-z0-9]+", str(stated.get("name")).lower())))
    same_card = named and math.isclose(stated["vram_gib"], capacity, rel_tol=0.02)
    return (stated if same_card else {}) | {"name": device.name, "vram_gib": capacity}


def describe(scenario: Scenario, device: str) -> str:
    if scenario.mode == "prefill":
        setting = f"prefill in chunks of {scenario.chunk_tokens:,}" if scenario.chunk_tokens else "prefill"
    else:
        layers = {name: scenario.policies.count(name) for name in scenario.policies}
        runs = ", ".join(f"{name} on {count} of {len(scenario.policies)} layers" for name, count in layers.items())
        setting = f"policy {runs}, {scenario.loss} loss"
    return (
        f"{scenario.config.model_type} of width {scenario.config.hidden_size:,} with random weights, "
        f"{scenario.micro_batch} x {scenario.sequence_length:,} tokens, {scenario.precision}, "
        f"{scenario.attention} attention, {setting}; run on {device}"
    )


def baseline_bytes(baseline: Scenario, tensors: Tensors) -> Json:
    if baseline.mode == "training":
        return {"baseline_held_bytes": held_bytes(build_model(baseline, tensors), baseline)}
    figures = run_scenario(baseline, tensors)
    return {"baseline_held_bytes": figures.held_bytes, "baseline_peak_bytes": figures.peak_bytes}


def refuse_if_beyond_host_memory(scenario: Scenario) -> None:
    """The operating system would end the process without a word."""
    needed = max(run_scenario(run, "fake").peak_bytes for run in (scenario, scenario.baseline()))
    if needed > (free := psutil.virtual_memory().available):
        raise Refusal(f"real tensors need {needed / 1e9:.1f} GB and {free / 1e9:.1f} GB is free. Pass --tensors fake.")


def run_both(scenario: Scenario, tensors: Tensors) -> tuple[Figures, Json, Tensors]:
    """The scenario's figures, the baseline's bytes, and the tensors that the baseline ran on."""
    if tensors == "cpu":
        refuse_if_beyond_host_memory(scenario)
    progress(f"running the scenario on {tensors} tensors")
    figures = if_it_fits(lambda: run_scenario(scenario, tensors))
    if figures is None:
        raise Refusal("the scenario does not fit this GPU. `recompute-tax plan` finds one that does, if any does.")
    progress(f"held {figures.held_bytes / 1e9:.4g} GB, peak {figures.peak_bytes / 1e9:.4g} GB; running the baseline")
    baseline = if_it_fits(lambda: baseline_bytes(scenario.baseline(), tensors))
    if baseline is not None:
        return figures, baseline, tensors
    progress("the baseline does not fit this GPU; tracing it on fake tensors")
    return figures, baseline_bytes(scenario.baseline(), "fake"), "fake"


def audit_record(document: Json, tensors: Tensors, max_tax: float | None = None, population: str | None = None) -> Json:
    """Run a record's scenario, or a bare one, and return the record of that run; raises Refusal."""
    record, given = split_document(document)
    scenario = read_scenario(given)
    limit = field_of(record, "max_allowed_flop_tax_percent") if max_tax is None else max_tax
    if limit is None:
        raise Refusal("the input has no max_allowed_flop_tax_percent. Pass the limit with --max-tax PERCENT.")
    if not is_number(limit) or limit < 0:
        raise Refusal(f"the FLOP tax limit must be a number, 0 or more, not {shown(limit)}.")

    written = given | {"attention_flops": "dense"}
    stated = "h100-sxm" if given.get("gpu") is None else given["gpu"]
    gpu: Json = {"name": stated} | read_gpu(stated)
    if tensors == "cuda":
        gpu = written["gpu"] = real_gpu(gpu)
    vram = round(gpu["vram_gib"] * 2**30 / 1e9, 6)
    if written.get("gpu") is None and is_number(claimed := field_of(record, "total_vram_gb")) and claimed > 0:
        vram = claimed

    with failures_explained("PyTorch could not run this scenario"):
        figures, baseline, baseline_tensors = run_both(scenario, tensors)
    if scenario.mode == "prefill":
        saved = baseline["baseline_peak_bytes"] - figures.peak_bytes
    else:
        saved = baseline["baseline_held_bytes"] - figures.held_bytes

    basis, baseline_basis = ("traced" if kind == "fake" else "measured" for kind in (tensors, baseline_tensors))
    device = {"cuda": gpu["name"], "cpu": "CPU", "fake": "fake tensors"}[tensors]
    work = {
        "forward_flops_tflops": figures.forward_flops / 1e12,
        "recompute_flops_tflops": figures.recompute_flops / 1e12,
    }
    observed: Json = {"held_bytes": figures.held_bytes, "peak_bytes": figures.peak_bytes}
    if figures.step_time_ms is not None:
        observed["step_time_ms"] = figures.step_time_ms
    sources = dict.fromkeys([*work, *observed], basis)
    sources |= dict.fromkeys([*baseline, "activation_memory_saved_gb"], baseline_basis)
    versions = {"torch": str(torch.__version__), "transformers": transformers.__version__}
    fresh = {
        "population": population if population and population.strip() else describe(scenario, device),
        "observedAt": datetime.date.today().isoformat(),
        **work,
        "max_allowed_flop_tax_percent": limit,
        "activation_memory_saved_gb": max(saved, 0) / 1e9,
        **({"activation_memory_delta_gb": saved / 1e9} if saved < 0 else {}),
        "total_vram_gb": vram,
        "basis": basis,
        "scenario": written,
        "measurement": {"device": device, **versions, **observed, **baseline, "sources": sources},
    }
    replaced = {folded(key) for key in (*fresh, "activation_memory_delta_gb")}
    return fresh | {key: value for key, value in record.items() if folded(key) not in replaced}


def main() -> int:
    arguments = parse_arguments()
    tensors: Tensors = "fake"
    if arguments.tensors != "fake" and torch.cuda.is_available():
        tensors = "cuda"
    elif arguments.tensors == "real":
        tensors = "cpu"
    transformers.logging.set_verbosity_error()
    output = arguments.output
    try:
        if output and (output.is_dir() or not output.parent.is_dir()):
            raise Refusal(f"cannot write {output}: --output must name a file in a folder that exists.")
        record = audit_record(read_document(arguments.file), tensors, arguments.max_tax, arguments.population)
        text = json.dumps(record, indent=2) + "\n"
        with failures_explained(f"cannot write {output or 'the record'}"):
            if output:
                output.write_text(text, encoding="utf-8")
            else:
                print(text, end="", flush=True)
    except Refusal as refusal:
        progress(str(refusal))
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
