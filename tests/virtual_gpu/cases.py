"""Trainers' files as people write them: what each needs, and whether our fixes mend it on a GPU that is too small."""

import json
import shutil
import subprocess

from machine import EXPANDABLE, REFERENCE, Json, Machine
from texts import swift_module

CASES = REFERENCE / "virtual-gpu"
# The GPU on which a case is made to fail has this share of what the case needs.
TOO_SMALL = 0.8


def names() -> list[str]:
    return sorted(folder.name for folder in CASES.iterdir() if folder.is_dir())


def set_up(machine: Machine, name: str) -> Json:
    case = json.loads((CASES / name / "case.json").read_text())
    shutil.copytree(CASES / name, machine.folder, dirs_exist_ok=True)
    machine.write_checkpoint(case["config"], case["model"])
    machine.write_data(case["tokens"], case.get("images", ()))
    return case


def measure_case(machine: Machine, name: str) -> Json:
    case = set_up(machine, name)
    environment, variables = case["environment"], case.get("variables")
    case["measured"] = machine.record(environment, case["gpu"], case["run"], variables) | machine.replay(environment)
    members = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in case.items())
    (CASES / name / "case.json").write_text(f"{{\n{members}\n}}\n")
    return {"name": name, "measured": case["measured"]}


def try_fix(machine: Machine, name: str, number: int) -> Json:
    """Makes the case fail, gives its real error to `diagnose`, applies the diff of that fix, and runs it again."""
    case = set_up(machine, name)
    environment, variables = case["environment"], case.get("variables", {})
    gib = round(TOO_SMALL * case["measured"]["least_capacity_bytes"] / 2**30, 1)
    card = ["--gib", gib, *case["run"]]
    failed = machine.run(environment, ["--gpu", case["gpu"], *card], variables)
    (machine.folder / "error.log").write_text(failed["out_of_memory"])

    given = [*case["files"], *case.get("given", [])]
    gpu = machine.ask_about("estimate", "--json", "--gpu", case["gpu"], *given)["scenario"]["gpu"]
    options = ["--gpu", json.dumps(gpu | {"name": "smaller", "vram_gib": gib}), "--gpus", str(case["gpus"]), "--json"]
    fixes = machine.ask_about("diagnose", "error.log", *given, *options)["fixes"]
    on_this_gpu = [fix for fix in fixes if not {"gpu", "data_parallel"} & fix["changes"].keys()]
    # DeepSpeed's offloaded optimizer would take more real memory than a host has.
    runnable = [fix for fix in on_this_gpu if fix["diff"] is not None and "DEEPSPEED" not in fix["diff"]]
    fix = runnable[min(number, len(runnable)) - 1]
    if fix["diff"]:
        subprocess.run(["patch", "--silent", "-p0"], input=fix["diff"], cwd=machine.folder, text=True, check=True)
    if environment == "swift":
        card = [*card[: card.index("-m")], *swift_module((machine.folder / "run.sh").read_text())]
    by_hand = " ".join(fix["by_hand"])
    variables |= EXPANDABLE if "expandable_segments" in by_hand else {}
    launcher = ["--accelerate", "accelerate.yaml"] if "accelerate launch" in by_hand else []
    launcher += ["--gpus", 1] if launcher and "--gpus" not in card else []
    measured = machine.measure(environment, case["gpu"], [*launcher, *card], variables)
    promised = fix["estimate"]["memory"]["peak_bytes"]
    return {"name": f"{name} {number}", "fix": fix["label"], "promised_bytes": promised, "measured": measured}
