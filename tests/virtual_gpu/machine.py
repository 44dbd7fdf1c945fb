"""A folder in which one run takes place on the virtual GPU."""

import hashlib
import json
import math
import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
REFERENCE = HERE.parent.parent / "fixtures/reference"
SNAPSHOT = "snapshot.pickle"
OFFLINE = {
    **dict.fromkeys(("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK"), "1"),
    **{"AXOLOTL_DO_NOT_TRACK": "1", "UNSLOTH_DISABLE_STATISTICS": "1"},
    **{"WANDB_MODE": "disabled", "USE_HUB_KERNELS": "0", "OMP_NUM_THREADS": "1"},
}
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
OUT_OF_MEMORY = 3
ROWS = {"train": 64, "test": 8}


class Machine:
    """`environments` has a Python environment for each trainer, and `command` is recompute-tax."""

    def __init__(self, command: Path, environments: Path, folder: Path) -> None:
        self.command, self.environments, self.folder = command.resolve(), environments.resolve(), folder

    def ask(self, verb: str, scenario: Json, *options: str) -> Json:
        return self.ask_about(verb, "-", *options, given=json.dumps(scenario))

    def ask_about(self, *arguments: str, given: str = "") -> Json:
        done = subprocess.run([self.command, *arguments], input=given, cwd=self.folder, capture_output=True, text=True)
        return json.loads(done.stdout)

    def start(self, environment: str, arguments: list[Any], variables: Json | None = None) -> str:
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
        return done.stdout

    def run(self, environment: str, arguments: list[Any], variables: Json | None = None) -> Json:
        measured = json.loads(self.start(environment, arguments, variables).splitlines()[-1])
        return {key: value for key, value in measured.items() if value is not None and key != "retries"}

    def write_checkpoint(self, model: str | Json, name: str) -> None:
        """Each model is written once, beside the environments."""
        record = self.ask("record", {"model": model, "sequence_length": 1}, "--max-tax", "0")
        dimensions = json.dumps(record["scenario"]["model"])
        kept = self.environments / "checkpoints" / hashlib.sha256(dimensions.encode()).hexdigest()[:16]
        if not (kept / "tokenizer.json").exists():
            (self.folder / "dimensions.json").write_text(dimensions)
            self.start("trl", [HERE / "blank.py", "dimensions.json", kept])
        link = self.folder / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(kept)

    def write_data(self, tokens: int, images: Sequence[Sequence[int]] = ()) -> None:
        """Rows a little longer than `tokens`, which trainers cut to their own limit. `images` has the sides of each."""
        long, other = "b " * (tokens + 8), "c " * (tokens + 8)
        chat = [{"role": "user", "content": "a"}, {"role": "assistant", "content": long}]
        files = [self.write_image(*sides) for sides in images]
        rows = {
            "text": {"text": long},
            "alpaca": {"instruction": "a", "input": "", "output": long},
            "pairs": {"prompt": "a " * 8, "chosen": long, "rejected": other},
            "labelled": {"prompt": "a " * 8, "completion": long, "label": True},
            # No trainer cuts these.
            "prompts": {"prompt": "a " * tokens},
            "questions": {"messages": [{"role": "user", "content": "a " * tokens}]},
            "rejections": {"messages": chat, "rejected_response": other},
            "images": {"messages": chat, "images": files},
        }
        # KTO pairs each prompt with another row's answer, and ms-swift wants that to differ.
        answers = [{"role": "assistant", "content": f"{letter} {long}"} for letter in "cdefghij"]
        verdicts = [{"messages": [chat[0], answer], "label": index % 2 == 0} for index, answer in enumerate(answers)]
        for name, cycle in ({name: [row] for name, row in rows.items()} | {"verdicts": verdicts}).items():
            (self.folder / "data" / name).mkdir(parents=True, exist_ok=True)
            for split, count in ROWS.items():
                lines = [json.dumps(cycle[index % len(cycle)]) + "\n" for index in range(count)]
                (self.folder / "data" / name / f"{split}.jsonl").write_text("".join(lines))

    def write_image(self, width: int, height: int) -> str:
        name = f"{width}x{height}.png"
        Image.new("RGB", (width, height)).save(self.folder / name)
        return name

    def record(self, environment: str, gpu: str, arguments: list[Any], variables: Json | None = None) -> Json:
        """Leaves the snapshot of a run with memory to spare. Unsloth sizes buffers by the GPU, so it sees its own."""
        room = [] if environment == "unsloth" else ["--gib", 1000]
        return self.run(environment, ["--gpu", gpu, *room, "--snapshot", SNAPSHOT, *arguments], variables)

    def replay(self, environment: str, capacities: Iterable[int] = ()) -> Json:
        return self.run(environment, ["--bare", HERE / "replay.py", SNAPSHOT, *capacities])

    def measure(self, environment: str, gpu: str, arguments: list[Any], variables: Json) -> Json:
        """Runs it on that GPU."""
        measured = self.run(environment, ["--gpu", gpu, *arguments], variables)
        completes = measured.pop("out_of_memory", None) is None
        return measured | {"completes": completes}

    def write_script(self, scenario: Json) -> list[Any]:
        """Two steps of the Python that the command prints. It gives the launcher's arguments."""
        self.write_checkpoint(scenario["model"], "model")
        text, gpus = self.ask("settings", scenario, "--json"), gpus_of(scenario)
        count = 2 * gpus * scenario.get("micro_batch", 1) * scenario.get("gradient_accumulation", 1)
        ids = f"[5] * {scenario['sequence_length']}"
        if scenario.get("trainer") == "trl":
            rows = f"import datasets\ndataset = datasets.Dataset.from_list([{{'input_ids': {ids}}}] * {count})"
        else:
            rows = f"import torch\nids = torch.tensor({ids})\ndataset = [{{'input_ids': ids, 'labels': ids}}] * {count}"
        given = f"{rows}\nMODEL, held_out = 'model', dataset\n"
        brief = "" if text["trainer"] == "loop" else "arguments.max_steps, arguments.save_strategy = 2, 'no'"
        (self.folder / "train.py").write_text("\n".join([given, text["launch"], text["code"], brief, text["train"]]))
        return [*on_gpus(gpus), "train.py"]


def gpus_of(scenario: Json) -> int:
    return math.prod(scenario.get(f"{kind}_parallel", 1) for kind in ("data", "tensor", "context"))


def on_gpus(count: int) -> list[Any]:
    return ["--gpus", count] if count > 1 else []


def allocator_of(scenario: Json) -> Json:
    return EXPANDABLE if scenario.get("allocator") == "expandable" else {}
