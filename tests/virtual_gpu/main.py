"""Runs trainers on the virtual GPU, and writes what they needed into fixtures/reference. See docs/virtual-gpu.md."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cases
import longest
import planted
import snapshots
import texts
import traces
from machine import REFERENCE, Json, Machine

# A run keeps our promise if it completes, and our peak is no further below or above its own, in percent.
LEAST_ERROR, MOST_ERROR = -5, 15
QUICK = {"trainer": "trl", "model": "qwen2.5-0.5b", "gpu": "rtx-4090", "sequence_length": 4096, "attention": "flash"}


@dataclass
class Job:
    run: Callable[[Machine, str], Json]
    names: list[str]
    # Where its results are kept, a line for each name.
    file: Path | None = None


def numbered(run: Callable[[Machine, str, int], Json]) -> Callable[[Machine, str], Json]:
    def by_name(machine: Machine, name: str) -> Json:
        word, number = name.split()
        return run(machine, word, int(number))

    return by_name


def kept(file: Path) -> dict[str, Json]:
    lines = map(json.loads, file.read_text().splitlines() if file.exists() else [])
    return {line["name"]: line for line in lines}


def recorded(run: Callable[[Machine, str], Json], file: Path) -> Job:
    """Without names, it does again all that its file has."""
    return Job(run, list(kept(file)), file)


def quick(machine: Machine, name: str) -> Json:
    return {"name": name} | texts.run_text(machine, QUICK, machine.ask("settings", QUICK, "--json"))


JOBS = {
    "quick": Job(quick, ["TRL with FlashAttention"]),
    "cases": Job(cases.measure_case, cases.names()),
    "texts": recorded(numbered(texts.try_text), cases.CASES / "texts.jsonl"),
    "fixes": recorded(numbered(cases.try_fix), cases.CASES / "fixes.jsonl"),
    "longest": recorded(longest.try_longest, cases.CASES / "longest.jsonl"),
    "planted": recorded(planted.try_planted, planted.FILE),
    "snapshots": Job(snapshots.record_snapshot, list(snapshots.RUNS), snapshots.FOLDER / "measured.jsonl"),
    "traces": Job(traces.record_trace, list(traces.TRACED), REFERENCE / "allocator-traces.jsonl"),
}


def fault(result: Json) -> str | None:
    measured, promised = result.get("measured", {}), result.get("promised_bytes")
    if result.get("found") != result.get("planted"):
        return f"we found {result['found']}, and not {result['planted']}"
    if measured.get("completes") is False:
        return "it ran out of memory"
    if promised and measured["optimizer_steps"] < 2:
        return "it made fewer than two steps"
    if promised and not LEAST_ERROR <= (error := 100 * (promised / measured["peak_bytes"] - 1)) <= MOST_ERROR:
        return f"our peak is off by {error:+.1f} %"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the recompute-tax command")
    parser.add_argument("environments", type=Path, help="a folder with a Python environment for each trainer")
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("names", nargs="*", help='such as trl-lora for cases, "axolotl 3" for texts, or 7 for longest')
    given = parser.parse_args()
    job, failed = JOBS[given.job], 0
    for name in given.names or job.names:
        with tempfile.TemporaryDirectory() as folder:
            try:
                result = job.run(Machine(given.command, given.environments, Path(folder)), name)
            except RuntimeError as error:
                print(f"FAIL  {name}: the trainer stopped\n{error}", flush=True)
                failed += 1
                continue
        if job.file:
            lines = kept(job.file) | {name: result}
            job.file.write_text("".join(json.dumps(line) + "\n" for line in lines.values()))
        failed += bool(found := fault(result))
        print(f"FAIL  {name}: {found}" if found else f"ok    {name}", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
