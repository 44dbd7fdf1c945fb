"""Put the text for a seeded spread of scenarios to a trainer's own checks of its settings. It trains nothing."""

import argparse
import contextlib
import io
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from validators import VALIDATORS

CASES = 150
MODELS = ["llama-3.1-8b", "qwen3-8b", "qwen3-30b-a3b", "mistral-7b-v0.1", "gemma-2-9b", "gpt-oss-20b"]
EITHER_MODE = {
    "micro_batch": [2, 4],
    "attention": ["flash", "sdpa", "eager"],
    "precision": ["bf16", "bf16-autocast", "bf16-master", "fp16", "fp32"],
    "weight_dtype": ["nf4", "int8", "fp8"],
    "data_parallel": [2, 8],
    "tensor_parallel": [2, 4],
    "pipeline_parallel": [2],
    "context_parallel": [2],
    "expert_parallel": [2],
}
TRAINING = {
    "policy": ["none", "core-attention", "mlp", "keep-attention", "keep-matmuls", "full"],
    "loss": ["plain", "chunked", "fused"],
    "optimizer": ["adamw-foreach", "adamw-8bit", "paged-adamw", "paged-adamw-8bit", "adafactor", "muon", "sgd"],
    "objective": ["dpo"],
    "kernels": ["liger"],
    "mlp_tiles": [4],
    "gradient_accumulation": [4, 8],
    "zero_stage": [1, 2, 3, 3],
    "virtual_stages": [2],
    "lora_rank": [16],
    "lora_targets": ["attention"],
    **{key: [True, False] for key in ("reentrant", "offload", "sequence_parallel", "sync_each_batch", "deepspeed")},
    **{key: [True, False] for key in ("optimizer_offload", "parameter_offload", "double_quant", "quantise_experts")},
}
PREFILL = {"chunk_tokens": [256, 4096], "kv_dtype": ["fp8"], "gpu_memory_utilization": [0.9]}


def drawn(draw: random.Random, trainer: str) -> dict[str, Any]:
    choices = EITHER_MODE | (PREFILL if trainer == "vllm" else TRAINING)
    keys = {key: draw.choice(values) for key, values in choices.items() if draw.random() < 0.3}
    return {"trainer": trainer, "model": draw.choice(MODELS), "sequence_length": draw.choice([2048, 8192])} | keys


def fault(trainer: str, settings: dict[str, Any]) -> str | None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in settings["files"].items():
            Path(name).write_text(text)
        printed = io.StringIO()
        try:
            with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
                VALIDATORS[trainer](settings["code"], settings["scenario"])
        except SystemExit:
            return printed.getvalue()[-400:]
        except Exception as error:
            return f"{type(error).__name__}: {error}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the recompute-tax command")
    parser.add_argument("trainer", choices=VALIDATORS)
    arguments = parser.parse_args()
    os.environ["HF_HUB_OFFLINE"] = "1"
    draw, checked, failed = random.Random(1), 0, 0
    while checked < CASES:
        scenario = drawn(draw, arguments.trainer)
        command = [arguments.binary, "settings", "-", "--json"]
        answer = subprocess.run(command, input=json.dumps(scenario), capture_output=True, encoding="utf-8")
        settings = json.loads(answer.stdout)
        # The layout does not divide the model, or we say ourselves that the run is refused.
        if answer.returncode or settings["warnings"]:
            continue
        checked, accepted = checked + 1, settings
        if found := fault(arguments.trainer, settings):
            failed += 1
            print(f"FAIL  {json.dumps(scenario)}\n      {found}", flush=True)

    # The check must be able to fail.
    misspelt = accepted | {"code": accepted["code"].replace("_", "-x_").replace("--", "--x")}
    if not fault(arguments.trainer, misspelt):
        print("FAIL  misspelt settings were accepted")
        return 1
    print(f"{arguments.trainer}: {checked - failed} of {checked} texts pass its checks")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
