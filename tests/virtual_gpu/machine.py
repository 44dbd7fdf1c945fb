"""A folder in which one run takes place on the virtual GPU."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
SNAPSHOT = "snapshot.pickle"
OFFLINE = {
    **dict.fromkeys(("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK"), "1"),
    **{"AXOLOTL_DO_NOT_TRACK": "1", "WANDB_MODE": "disabled", "USE_HUB_KERNELS": "0", "OMP_NUM_THREADS": "1"},
}
OUT_OF_MEMORY = 3


class Machine:
    """`environments` has a Python environment for each trainer, and `command` is recompute-tax."""

    def __init__(self, command: Path, environments: Path, folder: Path) -> None:
        self.command, self.environments, self.folder = command.resolve(), environments.resolve(), folder

    def ask(self, verb: str, scenario: Json, *options: str) -> Json:
        line = [self.command, verb, "-", *options]
        return json.loads(subprocess.run(line, input=json.dumps(scenario), capture_output=True, text=True).stdout)

    def run(self, environment: str, arguments: list[Any], variables: Json | None = None) -> Json:
        python = {"PYTHON": str(self.environments / environment / "bin/python")}
        done = subprocess.run(
            [HERE / "run", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | OFFLINE | (variables or {}) | python,
            capture_output=True,
            text=True,
        )
        if done.returncode not in (0, OUT_OF_MEMORY):
            raise RuntimeError(done.stdout[-1000:] + done.stderr[-3000:])
        return json.loads(done.stdout.splitlines()[-1])

    def write_checkpoint(self, model: str | Json, name: str, tokens: int) -> None:
        record = self.ask("record", {"model": model, "sequence_length": 1}, "--max-tax", "0")
        (self.folder / "dimensions.json").write_text(json.dumps(record["scenario"]["model"]))
        self.run("trl", [HERE / "blank.py", "dimensions.json", name, tokens])

    def record(self, environment: str, gpu: str, arguments: list[Any], variables: Json | None = None) -> Json:
        """Runs it with memory to spare, and leaves its snapshot."""
        measured = self.run(environment, ["--gpu", gpu, "--gib", 1000, "--snapshot", SNAPSHOT, *arguments], variables)
        return {key: value for key, value in measured.items() if value is not None and key != "retries"}

    def replay(self, environment: str, capacities: list[int], variables: Json | None = None) -> Json:
        return self.run(environment, [HERE / "replay.py", SNAPSHOT, *capacities], variables)

    def record_script(self, scenario: Json) -> Json:
        """Two steps of the Python that the command prints, under the scenario's own allocator."""
        self.write_checkpoint(scenario["model"], "model", 8)
        text, gpus = self.ask("settings", scenario, "--json"), scenario.get("data_parallel", 1)
        rows = 2 * gpus * scenario.get("micro_batch", 1) * scenario.get("gradient_accumulation", 1)
        ids = f"torch.full(({scenario['sequence_length']},), 5)"
        given = f"import torch\nMODEL = 'model'\ndataset = [{{'input_ids': {ids}, 'labels': {ids}}}] * {rows}\n"
        (self.folder / "train.py").write_text("\n".join([given, text["launch"], text["code"], text["train"]]))
        is_expandable = scenario.get("allocator") == "expandable"
        variables = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"} if is_expandable else {}
        launcher = ["--gpus", gpus] if gpus > 1 else []
        return self.record("trl", scenario["gpu"], [*launcher, "train.py"], variables)
