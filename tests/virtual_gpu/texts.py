"""The text that we print for a random scenario, run by its trainer on the stated GPU."""

import json
import random
import shlex
from collections.abc import Callable
from typing import Any

from machine import Json, Machine, allocator_of, gpus_of, on_gpus

DENSE = ["llama-3.2-1b", "llama-3.2-3b", "qwen2.5-0.5b", "qwen3-4b", "qwen3-8b", "mistral-7b-v0.1", "gemma-2-9b"]
COMMON: dict[str, list[Any]] = {
    "gpu": ["rtx-4090", "a100-40", "h100-sxm"],
    "sequence_length": [2048, 4096, 8192, 16384],
    "micro_batch": [1, 1, 2],
    "gradient_accumulation": [1, 1, 2],
    "policy": ["none", "keep-attention", "full", "full"],
}
ON_TRANSFORMERS: dict[str, list[Any]] = COMMON | {
    "model": [*DENSE, "qwen3-30b-a3b"],
    "attention": ["sdpa", "flash"],
    "loss": [None, "fused"],
    "kernels": [None, "liger"],
    "offload": [None, None, True],
    "optimizer": [None, None, "adamw-8bit"],
    "lora_rank": [None, 16],
    "weight_dtype": [None, "nf4"],
    "evaluation_batch": [None, None, None, 2],
    "data_parallel": [1, 1, 8],
    "zero_stage": [0, 2, 3],
}
# The state that is offloaded takes the host's real memory, so those runs are small.
OFFLOADING: Json = {"model": "qwen2.5-0.5b", "data_parallel": 8, "zero_stage": 3, "parameter_offload": True}
OFFLOADING |= {"optimizer_offload": True, "optimizer": None, "lora_rank": None}
ALL_OFFLOADED: Json = {"offload_activations": True, "policy": "none", "lora_rank": 16}
GRPO: Json = {"objective": "grpo", "model": "qwen2.5-0.5b", "sequence_length": 1024, "completion_length": 8}
GRPO |= {"micro_batch": 4, "generations": 4, "data_parallel": 1, "zero_stage": 0, "evaluation_batch": None}
IMAGES: Json = {"model": "qwen2.5-vl-3b", "sequence_length": 2048, "completion_length": 1024, "images": 1}
IMAGES |= {"image_pixels": 896 * 896, "train_tower": True, "data_parallel": 1, "attention": "sdpa"}
ON_ONE_GPU: Json = {"model": "qwen2.5-0.5b", "sequence_length": 1024, "micro_batch": 2, "data_parallel": 1}
# What every eighth seed adds, by trainer and by the seed's remainder.
RARER = {("trl", 7): OFFLOADING, ("axolotl", 7): OFFLOADING, ("axolotl", 6): ALL_OFFLOADED}
# What these seeds add in any trainer.
TASKS = {101: GRPO, 102: IMAGES, 103: ON_ONE_GPU | {"objective": "orpo"}, 104: ON_ONE_GPU | {"objective": "kto"}}
DATA = {"sft": "text", "dpo": "pairs", "orpo": "pairs", "kto": "labelled", "grpo": "prompts"}
REWARDS = "def alternating(completions, **_):\n    return [float(index % 2) for index in range(len(completions))]\n"
NOT_GIVEN = [None]
CHOICES: dict[str, dict[str, list[Any]]] = {
    "trl": ON_TRANSFORMERS | {"zero_stage": [0, 3]},
    "axolotl": ON_TRANSFORMERS | {"lora_kernels": [True, True, False], "lora_dropout": [0, 0.05]},
    # The release of transformers that it takes fails on FlashAttention for models without attention sinks.
    # It loads experts through the host's real memory.
    "llama-factory": ON_TRANSFORMERS | {"model": DENSE, "attention": ["sdpa"], "evaluation_batch": [None]},
    "unsloth": ON_TRANSFORMERS
    | dict.fromkeys(("attention", "kernels", "data_parallel"), NOT_GIVEN)
    | {"model": DENSE, "unquantised_share": [0]},
    "swift": ON_TRANSFORMERS | {"model": ["qwen2.5-0.5b", "qwen2.5-7b", "qwen3-4b", "qwen3-8b"]},
    "torchtitan": COMMON
    | {
        "model": ["llama-3.1-8b"],
        "policy": ["none", "keep-alternate-matmuls", "full"],
        "data_parallel": [4, 8, 32],
        "tensor_parallel": [1, 1, 2, 4],
        "context_parallel": [1, 1, 1, 2],
    },
}


def needs_other_ranks(scenario: Json) -> bool:
    """The fake process group can neither run DistributedDataParallel nor gather an evaluation's results."""
    return gpus_of(scenario) > 1 and (scenario.get("zero_stage") == 0 or "evaluation_batch" in scenario)


def drawn(machine: Machine, trainer: str, seed: int) -> tuple[Json, Json]:
    """A scenario that is said to fit and that the trainer's text can say, with that text."""
    generator = random.Random(f"{trainer} {seed}")
    while True:
        choices = {key: generator.choice(values) for key, values in CHOICES[trainer].items()}
        choices |= TASKS.get(seed, RARER.get((trainer, seed % 8), {}))
        scenario = {key: value for key, value in choices.items() if value is not None}
        scenario |= {"trainer": trainer, "allocator": "expandable"}
        text = machine.ask("settings", scenario, "--json")
        if text.get("fits") and not text["missing"] and not text["warnings"] and not needs_other_ranks(scenario):
            return scenario, text


def trl(machine: Machine, scenario: Json, text: Json) -> list[Any]:
    is_plain = not {"objective", "images"} & scenario.keys()
    return machine.write_script(scenario) if is_plain else script(machine, scenario, text)


def script(machine: Machine, scenario: Json, text: Json) -> list[Any]:
    """For one of TRL's trainers, with data in its format."""
    data = "images" if "images" in scenario else DATA[scenario.get("objective", "sft")]
    given = f"import datasets\ndataset, held_out = datasets.load_dataset('data/{data}').values()\n{REWARDS}"
    given += "MODEL, rewards = 'model', alternating\n"
    brief = "arguments.max_steps, arguments.save_strategy, arguments.report_to = 2, 'no', []"
    (machine.folder / "train.py").write_text("\n".join([given, text["launch"], text["code"], brief, text["train"]]))
    return ["train.py"]


def swift_module(command: str) -> list[str]:
    """The Python module that a `swift` command starts, and its flags."""
    words = shlex.split(command.replace("\\\n", ""))
    verb, *flags = words[words.index("swift") + 1 :]
    return ["-m", f"swift.cli.{verb}", *flags]


def swift(machine: Machine, scenario: Json, text: Json) -> list[Any]:
    family = "qwen2_5_vl" if "images" in scenario else scenario["model"].split("-")[0].split(".")[0]
    data = {"grpo": "questions", "orpo": "rejections", "kto": "verdicts"}.get(scenario.get("objective", ""), "alpaca")
    data = f"data/{'images' if 'images' in scenario else data}/train.jsonl"
    command = text["code"].replace("MODEL", "model").replace("DATASET", data).replace("REWARDS", "repetition")
    flags: list[Any] = [*swift_module(command)]
    flags += [
        "--model_type",
        family,
        "--template",
        "qwen2_5" if family == "qwen2" else family,
        "--check_model",
        "false",
    ]
    flags += ["--max_steps", 4, "--save_strategy", "no", "--report_to", "none", "--dataloader_num_workers", 0]
    flags += [] if "objective" in scenario else ["--truncation_strategy", "right"]
    launcher = ["--gpus", gpus_of(scenario)] if "NPROC_PER_NODE" in command else []
    return [*launcher, *flags]


def axolotl(machine: Machine, scenario: Json, text: Json) -> list[Any]:
    data = "path: data/text/train.jsonl, ds_type: json"
    config = text["code"].replace("MODEL", "model").replace("path: DATASET", data)
    if "objective" in scenario:
        config = config.replace("data/text", "data/prompts").replace("REWARDS", "rewards.alternating")
        (machine.folder / "rewards.py").write_text(REWARDS)
    brief = "max_steps: 2\nsave_strategy: 'no'\ndataset_num_proc: 1\ndataloader_num_workers: 0\n"
    (machine.folder / "config.yaml").write_text(config + brief)
    # It cuts a longer row in two.
    machine.write_data(scenario["sequence_length"] - 9)
    return [*on_gpus(gpus_of(scenario)), "-m", "axolotl.cli.train", "config.yaml"]


def llama_factory(machine: Machine, scenario: Json, text: Json) -> list[Any]:
    config = text["code"].replace("MODEL", "model").replace("DATASET", "long")
    brief = "dataset_dir: .\nmax_steps: 2\nsave_strategy: 'no'\nreport_to: none\n"
    (machine.folder / "config.yaml").write_text(config + brief)
    (machine.folder / "dataset_info.json").write_text(json.dumps({"long": {"file_name": "data/alpaca/train.jsonl"}}))
    (machine.folder / "train.py").write_text("from llamafactory.train.tuner import run_exp\n\nrun_exp()\n")
    launcher = ["--gpus", gpus_of(scenario)] if "FORCE_TORCHRUN" in text["command"] else on_gpus(gpus_of(scenario))
    return [*launcher, "train.py", "config.yaml"]


def torchtitan(machine: Machine, scenario: Json, text: Json) -> list[Any]:
    family, flavor = {"llama-3.1-8b": ("llama3", "8B"), "qwen3-32b": ("qwen3", "32B")}[scenario["model"]]
    model = f'[model]\nname = "{family}"\nflavor = "{flavor}"\nhf_assets_path = "model"\n'
    data = '[training]\nsteps = 2\ndataset = "c4_test"\ndataset_path = "data/text"\n'
    (machine.folder / "MODEL.toml").write_text(model + data)
    words = shlex.split(text["code"].replace("\\\n", ""))
    return ["--gpus", gpus_of(scenario), *words[words.index("-m") :]]


STARTERS: dict[str, Callable[[Machine, Json, Json], list[Any]]] = {
    "trl": trl,
    "axolotl": axolotl,
    "llama-factory": llama_factory,
    "unsloth": script,
    "swift": swift,
    "torchtitan": torchtitan,
}


def write_data(machine: Machine, scenario: Json) -> None:
    """Where nothing cuts the rows, they leave room for the completion or the images, and for a template."""
    uncut = "images" in scenario or scenario.get("objective") in ("grpo", "kto", "orpo")
    template = 150 if scenario["trainer"] == "swift" else 16
    tokens = scenario["sequence_length"] - (template + scenario.get("completion_length", 0) if uncut else 0)
    machine.write_data(tokens, [(896, 896)] * scenario.get("images", 0))


def run_text(machine: Machine, scenario: Json, text: Json) -> Json:
    trainer = scenario["trainer"]
    machine.write_checkpoint(scenario["model"], "model")
    write_data(machine, scenario)
    for name, content in text["files"].items():
        (machine.folder / name).write_text(content)
    flash = ["--flash"] if scenario.get("attention") == "flash" else []
    arguments = [*flash, *STARTERS[trainer](machine, scenario, text)]
    variables = allocator_of(scenario) | ({"FORCE_TORCHRUN": "1"} if "--gpus" in arguments else {})
    variables |= {"LOCAL_WORLD_SIZE": "1"} if trainer == "swift" and "--gpus" in arguments else {}
    measured = machine.measure(trainer, scenario["gpu"], arguments, variables)
    return {"scenario": scenario, "promised_bytes": text["peak_bytes"], "measured": measured}


def try_text(machine: Machine, trainer: str, seed: int) -> Json:
    return {"name": f"{trainer} {seed}"} | run_text(machine, *drawn(machine, trainer, seed))
