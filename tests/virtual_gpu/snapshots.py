"""The small snapshots in fixtures/snapshots, which the tests read on any machine."""

import json
import pickle
from pathlib import Path

from machine import REFERENCE, SNAPSHOT, Json, Machine

FOLDER = REFERENCE.parent / "snapshots"
STEPS = "dataset = dataset[:1] * 3"
LEAK = "kept = []\nmodel.lm_head.register_forward_hook(lambda _, __, logits: kept.append(logits.detach()))"
# The keys that differ from scenario.json, a line to add before the training loop, and the launcher's options.
RUNS: dict[str, tuple[Json, str, list[str]]] = {
    "as-stated": ({}, "", []),
    "checkpointing-off": ({"policy": "none"}, "", []),
    "mid-run": ({"sequence_length": 5000}, STEPS, ["--from-step", "1"]),
    "growing": ({}, f"{STEPS}\n{LEAK}", ["--stacks"]),
}


def without_folders(snapshot: Json) -> Json:
    """A stack names the folders of the machine that recorded it."""
    blocks = [block for segment in snapshot["segments"] for block in [segment, *segment["blocks"]]]
    for entry in blocks + [event for trace in snapshot["device_traces"] for event in trace]:
        for frame in entry.get("frames", []):
            _, is_package, rest = frame["filename"].rpartition("site-packages")
            frame["filename"] = rest if is_package else frame["filename"] if "/torch/" in rest else Path(rest).name
    return snapshot


def record_snapshot(machine: Machine, name: str) -> Json:
    keys, line, options = RUNS[name]
    scenario = json.loads((FOLDER / "scenario.json").read_text()) | keys
    script, train = machine.write_script(scenario), machine.ask("settings", scenario, "--json")["train"]
    file = machine.folder / "train.py"
    file.write_text(file.read_text().replace(train, f"{line}\n{train}"))
    measured = machine.record("trl", scenario["gpu"], [*options, *script])
    snapshot = without_folders(pickle.loads((machine.folder / SNAPSHOT).read_bytes()))
    (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(snapshot))
    return {"name": name, "measured": measured}
