"""Runs that differ from their stated files in one known way, or in none, and what we make of their snapshots."""

import json
import shutil
from pathlib import Path

from cases import CASES, set_up
from machine import SNAPSHOT, Json, Machine
from texts import swift_module

FILE = CASES / "planted.jsonl"


def recorded(machine: Machine, run: Json) -> Path:
    """A folder with the stated files and the snapshot. It is kept beside the environments, for the page's turn."""
    kept = machine.environments / "snapshots" / run["name"]
    if (kept / SNAPSHOT).exists():
        return kept
    case = set_up(machine, run["case"])
    shutil.copytree(CASES / run["case"], kept, dirs_exist_ok=True)
    own = machine.folder / case["files"][0]
    for old, new in run["edits"]:
        assert old in own.read_text(), f"{run['case']} has no {old}"
        own.write_text(own.read_text().replace(old, new))
    if "tokens" in run:
        machine.write_data(run["tokens"])
    start = swift_module(own.read_text()) if case["environment"] == "swift" else case["run"]
    measured = machine.record(case["environment"], case["gpu"], [*run["recording"], *start], case.get("variables"))
    (kept / "measured.json").write_text(json.dumps(measured))
    shutil.move(machine.folder / SNAPSHOT, kept / SNAPSHOT)
    return kept


def try_planted(machine: Machine, name: str) -> Json:
    run = next(line for line in map(json.loads, FILE.read_text().splitlines()) if line["name"] == name)
    folder = recorded(machine, run)
    case, measured = (json.loads((folder / file).read_text()) for file in ("case.json", "measured.json"))
    files = [str(folder / file) for file in (*case["files"], SNAPSHOT)]
    read = machine.ask_about("estimate", "--json", "--gpu", case["gpu"], "--gpus", str(case["gpus"]), *files)[
        "measured"
    ]
    # A snapshot's explanations are all shown, since it cannot tell them apart. A change may bring others with it.
    shown = read["explanations"] if read["verdict"] == "explained" else []
    is_named = isinstance(run["planted"], dict) and any(
        run["planted"].items() <= one["changes"].items() for one in shown
    )
    label = ", or with ".join(one["label"] for one in shown) or None
    found = run["planted"] if is_named else label or read["verdict"]
    return run | {
        "peak_bytes": measured["peak_bytes"],
        "read_bytes": read["peak_bytes"],
        "found": found,
        "label": label,
    }
