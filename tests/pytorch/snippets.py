"""Run the transformers code that `recompute-tax settings` prints, and hold it against `recompute-tax estimate`."""

import contextlib
import dataclasses
import functools
import tempfile
import weakref
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from harness import Check, Failure, Json, Product, require, require_close, require_same_gradients, small
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

import measure

HELD_PERCENT = 1
# Of each gradient's norm. The chunked loss adds in another order, and a GPU's attention kernel in a new one each time:
# there, two runs in bf16 with no recomputation at all differ by up to 2 %.
FP32_ROUNDING, HALF_ROUNDING = 1e-5, 5e-2


def runs(*policies: str, layers: int = 1) -> list[Json]:
    return [{"policy": policy, "layers": layers} for policy in policies]


CHUNKED = {"loss": "chunked", "loss_chunk_tokens": 80}
MIX = runs("full", "keep-attention", "core-attention")
PLANS: dict[str, Json] = {
    **{policy: {"policy": policy} for policy in measure.POLICIES},
    "full, every third layer": {"policy": "full", "every_n_layers": 3},
    "mlp, every second layer": {"policy": "mlp", "every_n_layers": 2},
    "full, reentrant": {"policy": "full", "reentrant": True},
    "mixed": {"policy": runs("keep-matmuls", "mlp", "full", "attention")},
    "mixed, reentrant": {"policy": MIX, "reentrant": True},
    "chunked loss": {"policy": "full", **CHUNKED},
    "LoRA, mixed": {"policy": MIX, "lora_rank": 4},
    "LoRA on attention, mixed, reentrant, chunked loss": {
        **{"policy": MIX, "reentrant": True, **CHUNKED},
        **{"lora_rank": 4, "lora_targets": "attention", "lora_dropout": 0.1},
    },
}
# Each of these runs every plan.
SETUPS = [
    ("llama", "sdpa", "fp32"),
    ("llama", "eager", "fp32"),
    ("gemma2", "eager", "fp32"),
    ("gpt2", "eager", "fp32"),
    ("gpt_neox", "sdpa", "fp32"),
    ("qwen3_moe", "sdpa", "bf16"),
]
# Only a GPU has somewhere to offload from.
ON_A_GPU = {"model": "llama-3.2-1b", "sequence_length": 8192, "attention": "sdpa", "loss": "chunked", "offload": True}
GPU_PLANS: dict[str, Json] = {
    "full": {"policy": "full"},
    "mixed": {"policy": runs(*reversed(measure.POLICIES), layers=2)},
}


def launched(settings: Json, scenario: measure.Scenario) -> Any:
    """The model with the adapters that the launch text gives it."""
    scope: Json = {}
    with tempfile.TemporaryDirectory() as scope["MODEL"]:
        measure.build_model(dataclasses.replace(scenario, lora_rank=None), "cpu").save_pretrained(scope["MODEL"])
        exec(settings["launch"], scope)
    for name, weight in scope["model"].named_parameters():
        if "lora_B" in name:  # It starts at zero, which would make lora_A's gradient zero.
            torch.nn.init.normal_(weight, std=0.02)
    return scope["model"].train()


@contextlib.contextmanager
def random_states() -> Iterator[Callable[[], int]]:
    """Yields a function that gives the bytes of the random generator's saved states.

    Each checkpoint keeps one in host memory. They take nothing from a GPU, but the CPU's allocator counts them.
    """
    states: list[weakref.ref[torch.Tensor]] = []
    get_state = torch.get_rng_state

    def noted() -> torch.Tensor:
        states.append(weakref.ref(state := get_state()))
        return state

    with mock.patch.object(torch, "get_rng_state", noted):
        yield lambda: measure.storage_bytes([state() for state in states])


def step(model: Any, scenario: measure.Scenario) -> tuple[int, dict[str, torch.Tensor]]:
    """The bytes held after the forward pass, and the gradients."""
    half, _, autocast = scenario.precision.partition("-")
    with measure.as_on_a_gpu(model), random_states() as state_bytes:
        tokens = measure.random_tokens(model, scenario)
        with measure.memory_meter(model) as memory:
            with torch.autocast(model.device.type, measure.HALF_TYPES.get(half), enabled=bool(autocast)):
                loss = model(tokens, labels=tokens).loss
            memory.forward_ended()
        held = memory.held - (state_bytes() if model.device.type == "cpu" else 0)
        loss.backward()
    gradients = {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}
    model.zero_grad()
    return held, gradients


def prepared(product: Product, given: Json, device: measure.Tensors) -> tuple[Json, Json, measure.Scenario, Any]:
    settings, estimate = product.ask("settings", given), product.ask("estimate", given)
    require(not settings["missing"], f"the code leaves out {settings['missing']}")
    compile(settings["launch"], "launch", "exec")
    scenario = measure.read_scenario(estimate["scenario"])
    model = launched(settings, scenario) if scenario.lora_rank else measure.build_model(scenario, device)
    return settings, estimate, scenario, model


def training(product: Product, given: Json, device: measure.Tensors = "cpu", change: Callable[[str], str] = str) -> str:
    settings, estimate, scenario, model = prepared(product, given, device)
    _, expected = step(model, scenario)
    scope = {"model": model}
    with mock.patch.dict(ALL_ATTENTION_FUNCTIONS._local_mapping):
        exec(change(settings["code"]), scope)
        held, found = step(model, scenario)
    reordered = scenario.precision != "fp32" and (scenario.loss == "chunked" or device == "cuda")
    gradients = require_same_gradients(found, expected, HALF_ROUNDING if reordered else FP32_ROUNDING)
    return f"{gradients}; {require_close('held', held, estimate['memory']['held_bytes'], HELD_PERCENT)}"


def prefill(product: Product, given: Json) -> str:
    settings, estimate, scenario, model = prepared(product, given, "cpu")
    scope = {"model": model, "input_ids": measure.random_tokens(model, scenario)}
    exec(settings["code"], scope)
    with torch.no_grad():
        whole = model(scope["input_ids"], use_cache=False).logits
    require(torch.allclose(scope["output"].logits[:, -1], whole[:, -1], atol=1e-5), "the last logits differ")
    held = measure.storage_bytes([(layer.keys, layer.values) for layer in scope["cache"].layers])
    return f"logits equal; {require_close('held', held, estimate['memory']['held_bytes'], HELD_PERCENT)}"


def rejected(cause: str, product: Product, given: Json, change: Callable[[str], str]) -> str:
    try:
        training(product, given, change=change)
    except Failure as failure:
        require(str(failure).startswith(cause), f"rejected for another cause: {failure}")
        return str(failure)
    raise Failure("it passed")


def launch_compiles(product: Product, keys: Json) -> str:
    compile(product.ask("settings", {"model": "llama-3.1-8b", "sequence_length": 8192} | keys)["launch"], "", "exec")
    return "compiles"


def checks(product: Product) -> Iterator[Check]:
    def snippet(name: str, given: Json, device: measure.Tensors = "cpu") -> Check:
        return f"snippet, {name}", functools.partial(training, product, given, device)

    for family, kernel, precision in SETUPS:
        for name, plan in PLANS.items():
            given = small(family, attention=kernel, precision=precision, **plan)
            yield snippet(f"{family}, {kernel}, {precision}, {name}", given)
    for precision in ("bf16", "bf16-autocast"):
        for name in ("none", "mixed", "chunked loss"):
            given = small("llama", attention="sdpa", precision=precision, **PLANS[name])
            yield snippet(f"llama, sdpa, {precision}, {name}", given)
    yield snippet("granite, sdpa, fp32, chunked loss", small("granite", attention="sdpa", **PLANS["chunked loss"]))
    for family in ("cohere2", "lfm2", "gemma4", "nemotron_h"):
        for name in ("attention", "mlp", "mixed", "chunked loss", "LoRA, mixed"):
            yield snippet(f"{family}, sdpa, fp32, {name}", small(family, attention="sdpa", **PLANS[name]))
    if torch.cuda.is_available():
        for name, plan in GPU_PLANS.items():
            yield snippet(f"on the GPU, {name}, offloaded, chunked loss", ON_A_GPU | plan, "cuda")

    for family, kernel, chunk in (("llama", "sdpa", None), ("gpt2", "sdpa", 40), ("gemma2", "eager", 40)):
        given = small(family, mode="prefill", attention=kernel, chunk_tokens=chunk)
        name = f"prefill in chunks of {chunk}" if chunk else "prefill"
        yield f"snippet, {family}, {name}", functools.partial(prefill, product, given)

    for keys in (
        {"data_parallel": 4, "zero_stage": 3, "context_parallel": 2, "precision": "bf16-autocast"},
        {"tensor_parallel": 2, "pipeline_parallel": 2, "loss": "fused"},
    ):
        yield f"launch, {', '.join(keys)}", functools.partial(launch_compiles, product, keys)

    # The checks above must be able to fail.
    def code_of_full(_: str) -> str:
        return product.ask("settings", small("llama", attention="sdpa", policy="full"))["code"]

    def uncapped(code: str) -> str:
        return code.replace("torch.tanh(logits / cap) * cap", "logits")

    wrong_policy = ("held", product, small("llama", attention="sdpa", policy="keep-attention"), code_of_full)
    yield "rejected, full against the estimate of keep-attention", functools.partial(rejected, *wrong_policy)
    wrong_loss = ("gradients", product, small("gemma2", attention="eager", **CHUNKED), uncapped)
    yield "rejected, a chunked loss without the soft cap", functools.partial(rejected, *wrong_loss)
