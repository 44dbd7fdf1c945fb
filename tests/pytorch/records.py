"""Make records with measure.py, and hold them against `recompute-tax check` and against each other."""

import contextlib
import dataclasses
import functools
import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import MODELS, Check, Failure, Json, Product, require, require_close, small

import measure

PERCENT = 1
FLOPS = ("forward_flops_tflops", "recompute_flops_tflops")
# Full-size models, which cost nothing on fake tensors. The first has a baseline that no GPU holds.
AUDITED: list[Json] = [
    {"model": "llama-3.1-8b", "sequence_length": "32k", "policy": "full"},
    {"model": "gemma-2-9b", "sequence_length": "2k", "policy": "mlp", "attention": "eager", "optimizer": "none"},
    {"model": "llama-3.2-1b", "sequence_length": "11k", "policy": "full", "attention": "eager"},
    {"model": "pythia-1.4b", "sequence_length": "2k", "policy": "keep-attention", "loss": "chunked", "micro_batch": 4},
    {"model": "qwen2.5-0.5b", "sequence_length": "32k", "mode": "prefill", "chunk_tokens": "16k"},
    {"model": "qwen3.5-0.8b", "sequence_length": "8k", "policy": "keep-attention"},
    {"model": "gemma-4-e2b", "sequence_length": "4k", "policy": "full", "attention": "sdpa", "lora_rank": 8},
    {"model": "Qwen/Qwen3-8B-FP8", "sequence_length": "16k", "mode": "prefill", "chunk_tokens": "4k"},
]
LARGE_VOCABULARY = {"vocab_size": 8000}
# Eager attention with dropout is left out: the CPU's dropout kernel has a temporary that a GPU's and a trace lack.
# Its softmax lacks one that they have, so the eager case has a vocabulary that puts the peak at the loss.
REAL_AND_FAKE: dict[str, Json] = {
    "llama": {"policy": "keep-attention"},
    "gemma2": {"policy": "mlp", "attention": "eager", "lora_rank": 4, "model": MODELS["gemma2"] | LARGE_VOCABULARY},
    "gpt2": {"policy": "full", "attention": "sdpa"},
}


def script(document: Json) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "input.json")).write_text(json.dumps(document))
        command = [sys.executable, measure.__file__, file, "--tensors", "fake"]
        return subprocess.run(command, capture_output=True, encoding="utf-8")


def findings(product: Product, record: Json) -> set[str]:
    return {issue["code"] for issue in product.ask("check", record)["issues"]}


def audited(product: Product, scenario: Json) -> str:
    result = script(product.run("record", scenario, "--max-tax", "100"))
    require(result.returncode == 0, result.stderr)
    record = json.loads(result.stdout)
    require(record["basis"] == "traced", f"its basis is {record['basis']}")

    measured, memory = record["measurement"], product.ask("estimate", record["scenario"])["memory"]
    true_of_it = {
        "saving-exceeds-vram": record["activation_memory_saved_gb"] > record["total_vram_gb"],
        "scenario-does-not-fit": measured["peak_bytes"] + memory["reserve_bytes"] > memory["capacity_bytes"],
    }
    found, expected = findings(product, record), {code for code, holds in true_of_it.items() if holds}
    require(found == expected, f"check finds {sorted(found)}, not {sorted(expected)}")
    # A pass would mean nothing if check had not compared the record with its scenario.
    inflated = record | {"activation_memory_saved_gb": 1.5 * record["activation_memory_saved_gb"]}
    require("scenario-mismatch" in findings(product, inflated), "check accepts a saving half as large again")
    figures = [
        require_close(key, measured[f"{key}_bytes"], memory[f"{key}_bytes"], PERCENT) for key in ("held", "peak")
    ]
    return "; ".join([" and ".join(sorted(found)) or "pass", *figures])


def real_agrees_with_fake(scenario: Json) -> str:
    with contextlib.redirect_stderr(io.StringIO()):  # Its progress lines.
        real, fake = (measure.audit_record(scenario, tensors, max_tax=100) for tensors in ("cpu", "fake"))
    require((real["basis"], fake["basis"]) == ("measured", "traced"), "the bases are not measured and traced")
    for key in FLOPS:
        require(real[key] == fake[key], f"{key} is {real[key]} against {fake[key]}")
    figures = [
        require_close(key.removesuffix("_bytes"), real["measurement"][key], fake["measurement"][key], PERCENT)
        for key in ("held_bytes", "baseline_held_bytes", "peak_bytes")
    ]
    return "; ".join(["FLOPs equal", *figures])


def preset_name_is_explained() -> str:
    result = script({"model": "llama-3.1-8b", "sequence_length": "8k"})
    explained = all(words in result.stderr for words in ("recompute-tax record", "Export JSON"))
    require(result.returncode == 2 and explained and "Traceback" not in result.stderr, result.stderr)
    return "refused, with both ways to get a file that runs"


def every_key_is_run_passed_through_or_refused() -> str:
    """The script takes its keys from the schema, and may name none that the schema lacks."""
    fields = {field.name for field in dataclasses.fields(measure.Scenario)[2:]}
    unknown = (fields | {*measure.PASSED_THROUGH, *measure.RUNNABLE}) - measure.KEYS.keys()
    require(not unknown, f"the schema has no {sorted(unknown)}")
    refused = [
        ({"tensor_parallel": 2}, "cannot run tensor_parallel 2"),
        ({"stack": "megatron"}, "cannot run stack"),
        ({"precision": "bf16-master"}, "cannot run precision"),
        ({"mode": "prefill", "kv_dtype": "fp8"}, "cannot run kv_dtype"),
        ({"max_sequences": 4}, "no key"),
        ({"lora_dropout": 0.995}, "from 0 to 0.99"),
        ({"sequence_length": "32.000"}, "ambiguous"),
    ]
    for keys, cause in refused:
        try:
            measure.read_scenario(small("llama", **keys))
        except measure.Refusal as refusal:
            require(cause in str(refusal), f"{keys}: {refusal}")
        else:
            raise Failure(f"{keys} is not refused")
    return f"{len(measure.KEYS)} keys; {len(refused)} refusals"


def checks(product: Product) -> Iterator[Check]:
    for scenario in AUDITED:
        name = f"record, {scenario['model']}, {scenario.get('policy', 'prefill')}"
        yield name, functools.partial(audited, product, scenario)
    for family, keys in REAL_AND_FAKE.items():
        scenario = small(family, sequence_length=512, **keys)
        yield f"record, real against fake tensors, {family}", functools.partial(real_agrees_with_fake, scenario)
    yield "record, a preset's name as the model", preset_name_is_explained
    yield "record, the keys", every_key_is_run_passed_through_or_refused
