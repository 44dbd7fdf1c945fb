"""What validate.py's checks share: the command under test, small models, and the way to fail."""

import dataclasses
import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# A name, and a function that returns the figures to print or raises.
Check = tuple[str, Callable[[], str]]

SIZES = {"num_hidden_layers": 4, "hidden_size": 128, "intermediate_size": 352, "vocab_size": 500}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 48}
# The cap is low enough to bend a random model's logits, so that a loss without it has other gradients.
CAPS = {"final_logit_softcapping": 0.5, "attn_logit_softcapping": 50.0}
MODELS: dict[str, Json] = {
    "llama": {"model_type": "llama", **SIZES, **HEADS},
    "gemma2": {"model_type": "gemma2", **SIZES, **HEADS, **CAPS, "sliding_window": 64},
    "granite": {"model_type": "granite", **SIZES, **HEADS, "logits_scaling": 4.0, "residual_multiplier": 0.5},
    "gpt2": {"model_type": "gpt2", "n_layer": 4, "n_embd": 128, "n_head": 4, "vocab_size": 500},
    "gpt_neox": {"model_type": "gpt_neox", **SIZES, "num_attention_heads": 4},
    "qwen3_moe": {"model_type": "qwen3_moe", **SIZES, **HEADS, **EXPERTS},
    "cohere2": {"model_type": "cohere2", **SIZES, **HEADS, "sliding_window": 64},
    "lfm2": {"model_type": "lfm2", **SIZES, **HEADS, "full_attn_idxs": [2]},
    "gemma4": {
        **{"model_type": "gemma4_text", **SIZES, **HEADS, "global_head_dim": 64, "sliding_window": 64},
        **{"layer_types": ["sliding_attention", "full_attention"] * 2, "num_kv_shared_layers": 2},
        **{"hidden_size_per_layer_input": 16, "vocab_size_per_layer_input": 500},
    },
    # Without Mamba, whose kernels need a GPU.
    "nemotron_h": {"model_type": "nemotron_h", **SIZES, **HEADS, "hybrid_override_pattern": "*-*-"},
}


def small(family: str, **keys: Any) -> Json:
    # Most CPUs emulate 16-bit products, slowly.
    return {"model": MODELS[family], "sequence_length": 96, "micro_batch": 2, "precision": "fp32"} | keys


class Failure(Exception):
    """A check that did not hold."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def require_close(name: str, found: float, expected: float, percent: float) -> str:
    error = 100 * (found - expected) / max(expected, 1)
    text = f"{name} {found:,} against {expected:,} ({error:+.2f} %)"
    require(abs(error) <= percent, f"{text}, beyond {percent:g} %")
    return text


def require_same_gradients(found: dict[str, Any], expected: dict[str, Any], tolerance: float) -> str:
    require(found.keys() == expected.keys(), f"gradients differ in which exist: {found.keys() ^ expected.keys()}")
    errors = {name: ((found[name] - wanted).norm() / wanted.norm()).item() for name, wanted in expected.items()}
    for name, error in errors.items():
        require(error <= tolerance, f"gradients differ by {error:.1e} in {name}")
    return f"gradients within {max(errors.values()):.0e}" if any(errors.values()) else "gradients identical"


@dataclasses.dataclass(frozen=True)
class Product:
    binary: Path

    def run(self, command: str, document: Json, *options: str) -> Json:
        arguments = [self.binary, command, "-", *options]
        result = subprocess.run(arguments, input=json.dumps(document), capture_output=True, encoding="utf-8")
        require(result.returncode in (0, 1), f"{command} refused it: {result.stdout}{result.stderr}")
        return json.loads(result.stdout)

    def ask(self, command: str, document: Json) -> Json:
        return self.run(command, document, "--json")
