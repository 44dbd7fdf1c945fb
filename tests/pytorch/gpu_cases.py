"""Measure the cases behind fixtures/reference/h100.jsonl on a CUDA GPU, one JSON line each.

    python tests/pytorch/gpu_cases.py --output fixtures/reference/h100.jsonl

The cases are sized for 80 GB. One that does not fit or fails is reported on standard error and left out.
fixtures/reference/h200.jsonl has the last seven (--only 79 80 81 82 83 84 85), measured on an H200.
"""

import argparse
import dataclasses
import functools
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import served  # noqa: F401
import torch
import transformers

# isort: split
import measure

Json = dict[str, Any]
K = 1024


def case(model: str, length: int, layers: int | None = None, **keys: Any) -> Json:
    scenario = {"model": model, "sequence_length": length, **keys, "attention_flops": "dense"}
    return {"scenario": scenario} | ({"changes": {"num_hidden_layers": layers}} if layers else {})


def policy_cases() -> Iterator[Json]:
    for length in (2 * K, 8 * K, 16 * K):
        for policy in measure.POLICIES:
            yield case("llama-3.2-1b", length, policy=policy)
    small = functools.partial(case, "llama-3.2-1b", 8 * K)
    yield small(policy="full", reentrant=True)
    yield small(policy="full", every_n_layers=3)
    yield small(policy=[{"policy": "keep-attention", "layers": 8}, {"policy": "mlp", "layers": 4}])
    yield small(policy="full", offload=True)
    yield small(policy="full", offload=True, reentrant=True)
    yield small(policy="full", offload=True, every_n_layers=2, loss="chunked")
    for policy in ("full", "keep-attention"):
        for offload in (False, True):
            yield case("llama-3.2-1b", 32 * K, policy=policy, offload=offload, loss="chunked")


def setting_cases() -> Iterator[Json]:
    small = functools.partial(case, "llama-3.2-1b", 8 * K)
    for policy in ("none", "core-attention", "full"):
        yield case("llama-3.2-1b", 2 * K, policy=policy, attention="eager", micro_batch=2)
    for policy in ("none", "keep-attention"):
        yield small(policy=policy, attention="sdpa")
        yield small(policy=policy, precision="bf16-autocast")
        yield case("mistral-7b-v0.1", 16 * K, layers=8, policy=policy, attention="sdpa")
    for policy in ("none", "full"):
        yield small(policy=policy, loss="chunked")
        yield small(policy=policy, lora_rank=16, loss="chunked")
    yield small(policy="full", lora_rank=64, lora_targets="attention", lora_dropout=0.05)
    yield small(policy="full", precision="fp16")
    yield small(policy="full", gradient_accumulation=4, loss="chunked")
    yield case("llama-3.2-1b", 2 * K, policy="full", optimizer="adamw-foreach", loss="chunked")
    yield case("pythia-1.4b", 2 * K, policy="none", precision="fp32", attention="sdpa")


def family_cases() -> Iterator[Json]:
    large = functools.partial(case, "llama-3.1-8b", loss="chunked")
    yield large(4 * K, policy="none", optimizer="none")
    yield large(32 * K, policy="full", optimizer="none")
    yield large(32 * K, policy="keep-attention", optimizer="none")
    yield large(32 * K, policy="full", optimizer="none", offload=True)
    yield large(32 * K, policy="full", lora_rank=16)
    yield large(64 * K, policy="keep-attention", optimizer="none")
    for policy in ("none", "full"):
        yield case("qwen3-8b", 4 * K, policy=policy, optimizer="none")
        yield case("qwen2.5-0.5b", 8 * K, policy=policy)
        yield case("gemma-2-9b", 8 * K, layers=8, policy=policy)
        yield case("phi-3-mini-128k", 8 * K, policy=policy, optimizer="none")
        yield case("pythia-1.4b", 2 * K, policy=policy, micro_batch=4)
        yield case("gpt2", K, policy=policy, micro_batch=8, attention="eager")
        yield case("qwen3-30b-a3b", 8 * K, layers=4, policy=policy, loss="chunked")
    yield case("gpt2", K, policy="none", micro_batch=8, attention="sdpa")
    yield case("mistral-7b-v0.1", 16 * K, layers=8, policy="keep-attention")
    yield case("qwen3-30b-a3b", 8 * K, layers=4, policy="keep-matmuls", loss="chunked")


def prefill_cases() -> Iterator[Json]:
    prefill = functools.partial(case, mode="prefill")
    for length in (32 * K, 64 * K):
        yield prefill("llama-3.1-8b", length)
        yield prefill("llama-3.1-8b", length, chunk_tokens=8 * K)
    yield prefill("llama-3.1-8b", 16 * K, attention="sdpa", chunk_tokens=2 * K)
    yield prefill("mistral-7b-v0.1", 32 * K)
    yield prefill("mistral-7b-v0.1", 32 * K, chunk_tokens=4 * K)


def score_matrix_cases() -> Iterator[Json]:
    """The peak falls in eager attention's backward pass, where CUDA's softmax takes a workspace.

    GPT-2 is the control: the workspace does not raise its estimate.
    """
    eager = functools.partial(case, attention="eager", loss="chunked")
    yield eager("llama-3.2-1b", 8 * K, policy="full")
    yield eager("llama-3.2-1b", 6 * K, policy="core-attention", precision="bf16-autocast")
    yield eager("qwen2.5-0.5b", 16 * K, layers=8, policy="attention", precision="fp16")
    yield eager("gemma-2-9b", 12 * K, layers=4, policy="full")
    yield eager("pythia-1.4b", 2 * K, layers=6, policy="keep-matmuls", precision="fp32", micro_batch=8)
    yield eager("mistral-7b-v0.1", 8 * K, layers=2, policy="none")
    yield eager("gpt2", K, policy="full", micro_batch=64)


CASES = [*policy_cases(), *setting_cases(), *family_cases(), *prefill_cases(), *score_matrix_cases()]


def preset_config(name: str, folder: Path | None) -> Json:
    if folder:
        return json.loads((folder / f"{name}.json").read_text())
    command = ["recompute-tax", "record", "--model", name, "--sequence-length", "1", "--max-tax", "0"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["scenario"]["model"]


def scenario_of(entry: Json, configs: Path | None) -> measure.Scenario:
    config = preset_config(entry["scenario"]["model"], configs) | entry.get("changes", {})
    if "layer_types" in config:
        config["layer_types"] = config["layer_types"][: config["num_hidden_layers"]]
    return measure.read_scenario(entry["scenario"] | {"model": config})


def measured(entry: Json, configs: Path | None) -> Json:
    with measure.failures_explained("failed"):
        scenario = scenario_of(entry, configs)
        figures = measure.if_it_fits(lambda: measure.run_scenario(scenario, "cuda"))
    if figures is None:
        raise measure.Refusal("out of memory")
    device = torch.cuda.get_device_name().removeprefix("NVIDIA ")
    source = f"{device}, torch {torch.__version__}, transformers {transformers.__version__}"
    return entry | {"measured": dataclasses.asdict(figures), "source": source}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, required=True, help="the file to write, a line per case")
    parser.add_argument("--configs", type=Path, metavar="DIR", help="read NAME.json here, not from recompute-tax")
    parser.add_argument("--only", type=int, nargs="+", choices=range(len(CASES)), metavar="N", help="case numbers")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA GPU")
    transformers.logging.set_verbosity_error()
    left_out = 0
    with arguments.output.open("w") as output:
        for number in arguments.only or range(len(CASES)):
            print(f"case {number}: {json.dumps(CASES[number])}", file=sys.stderr)
            try:
                print(json.dumps(measured(CASES[number], arguments.configs)), file=output, flush=True)
            except measure.Refusal as reason:
                print(f"case {number} left out: {reason}", file=sys.stderr)
                left_out += 1
            measure.empty_gpu()
    return 1 if left_out else 0


if __name__ == "__main__":
    sys.exit(main())
