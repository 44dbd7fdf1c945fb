"""Our own script, for a random run at our longest context."""

import random

from machine import Json, Machine, allocator_of

CONTEXT_BYTES = 2**29
# A longest context is near enough if it is at least this share of one that fails.
NEAR = 0.9

LOOPS: dict[str, list[object]] = {
    "model": ["llama-3.2-1b", "llama-3.2-3b", "qwen2.5-0.5b", "qwen2.5-7b", "qwen3-4b", "qwen3-8b", "phi-3-mini-128k"],
    "gpu": ["rtx-4090", "a100-40", "h100-sxm"],
    "trainer": ["loop", "loop", "transformers"],
    "micro_batch": [1, 2],
    "gradient_accumulation": [1, 1, 2],
    "policy": ["none", "mlp", "keep-attention", "full", "full"],
    "loss": ["plain", "chunked"],
    "lora_rank": [None, 16],
    "allocator": ["native", "native", "expandable"],
}


def at_longest_context(machine: Machine, seed: int) -> Json:
    """A random run that has a longest context, at that length."""
    generator = random.Random(seed)
    while True:
        choices = {key: generator.choice(values) for key, values in LOOPS.items()}
        scenario = {key: value for key, value in choices.items() if value is not None} | {"attention": "sdpa"}
        rows = machine.ask("plan", scenario | {"sequence_length": 1024}, "--json")["policies"]
        length = next(row for row in rows if row["policy"] == scenario["policy"])["longest_context_tokens"]
        if length and length >= 1024:
            return scenario | {"sequence_length": int(length)}


def try_longest(machine: Machine, seed: str) -> Json:
    scenario = at_longest_context(machine, int(seed))
    gpu, variables = scenario["gpu"], allocator_of(scenario)
    capacity = int(machine.ask("estimate", scenario, "--json")["memory"]["capacity_bytes"]) - CONTEXT_BYTES
    measured = machine.record("trl", gpu, machine.write_script(scenario), variables) | machine.replay("trl", [capacity])
    [(_, completes)] = measured.pop("completes")
    longer = machine.write_script(scenario | {"sequence_length": int(scenario["sequence_length"] / NEAR)})
    is_near = "out_of_memory" in machine.run("trl", ["--gpu", gpu, *longer], variables)
    return {"name": seed, "scenario": scenario, "measured": measured | {"completes": completes, "is_near": is_near}}
