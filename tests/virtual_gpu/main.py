"""Runs trainers on the virtual GPU, and writes what they needed into fixtures/reference. See docs/virtual-gpu.md."""

import argparse
import json
import pickle
import random
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from machine import HERE, SNAPSHOT, Json, Machine

REFERENCE = HERE.parent.parent / "fixtures/reference"
CASES = REFERENCE / "virtual-gpu"
CONTEXT_BYTES = 2**29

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
SMALL = {"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 1024, "intermediate_size": 4096}
SMALL |= {"num_attention_heads": 8, "vocab_size": 32000}
TRACED: dict[str, Json] = {
    "all weights, no recomputation": {"sequence_length": 3000},
    "FSDP on four GPUs": {"sequence_length": 9000, "policy": "full", "data_parallel": 4, "zero_stage": 3},
}


def measure_case(machine: Machine, folder: Path) -> bool:
    case = json.loads((folder / "case.json").read_text())
    shutil.copytree(folder, machine.folder, dirs_exist_ok=True)
    machine.write_checkpoint(case["config"], case["model"], case["tokens"])
    environment, variables = case["environment"], case.get("variables")
    measured = machine.record(environment, case["gpu"], case["run"], variables)
    case["measured"] = measured | machine.replay(environment, [], variables)
    members = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in case.items())
    (folder / "case.json").write_text(f"{{\n{members}\n}}\n")
    print(folder.name, case["measured"], flush=True)
    return True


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


def try_longest(machine: Machine, seed: int) -> bool:
    scenario = at_longest_context(machine, seed)
    capacity = int(machine.ask("estimate", scenario, "--json")["memory"]["capacity_bytes"]) - CONTEXT_BYTES
    measured = machine.record_script(scenario) | machine.replay("trl", [capacity])
    [(_, completes)] = measured.pop("completes")
    line = json.dumps({"seed": seed, "scenario": scenario, "measured": measured | {"runs_on_its_gpu": completes}})
    with (CASES / "longest.jsonl").open("a") as file:
        file.write(line + "\n")
    print(line, flush=True)
    return completes


def words_of(events: list[Json]) -> Iterator[str]:
    requests: dict[int, int] = {}
    streams: dict[int, int] = {}
    count = 0
    for event in events:
        if event["action"] == "alloc":
            requests[event["addr"]], count = count, count + 1
            stream = streams.setdefault(event["stream"], len(streams))
            yield f"{event['size']}@{stream}" if stream else str(event["size"])
        elif event["action"] == "free_completed":
            yield f"-{requests.pop(event['addr'])}"


def record_traces(machine: Machine) -> bool:
    lines = []
    for name, keys in TRACED.items():
        measured = machine.record_script({"model": SMALL, "gpu": "h100-sxm", "attention": "sdpa"} | keys)
        peak, reserved = measured["peak_bytes"], measured["peak_reserved_bytes"]
        outcomes = machine.replay("trl", [peak + (reserved - peak) * step // 40 for step in range(41)])["completes"]
        words = words_of(pickle.loads((machine.folder / SNAPSHOT).read_bytes())["device_traces"][0])
        lines.append({"run": name, "peak_reserved_bytes": reserved, "completes": outcomes, "events": " ".join(words)})
    (REFERENCE / "allocator-traces.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the recompute-tax command")
    parser.add_argument("environments", type=Path, help="a folder with a Python environment for each trainer")
    parser.add_argument("job", choices=("cases", "longest", "traces"))
    parser.add_argument("names", nargs="*", help="the cases' names, or the seeds of the runs at the longest context")
    given = parser.parse_args()

    def on_fresh_machine(job: Callable[..., bool], *arguments: object) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            return job(Machine(given.command, given.environments, Path(folder)), *arguments)

    if given.job == "cases":
        folders = [CASES / name for name in given.names] or sorted(filter(Path.is_dir, CASES.iterdir()))
        outcomes = [on_fresh_machine(measure_case, folder) for folder in folders]
    elif given.job == "longest":
        outcomes = [on_fresh_machine(try_longest, int(seed)) for seed in given.names or range(50)]
    else:
        outcomes = [on_fresh_machine(record_traces)]
    print(f"{sum(outcomes)} of {len(outcomes)} completed.")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
