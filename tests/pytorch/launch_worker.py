"""One process of a printed script, run as it is, on the CPU."""

import contextlib
import dataclasses
import gc
import os
import random
from pathlib import Path
from typing import Any
from unittest import mock

import accelerate
import bitsandbytes  # noqa: F401
import datasets
import liger_kernel.transformers  # noqa: F401
import numpy
import peft  # noqa: F401
import torch
import transformers
import trl.trainer.dpo_trainer
import trl.trainer.sft_trainer  # noqa: F401 (loaded once, before the fork)
from harness import Json
from live_bytes import LiveBytes
from torch.distributed.tensor import DTensor
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.utils._python_dispatch import _disable_current_modes
from triton import language
from triton.runtime import interpreter
from trl.kernels import chunked_logprob

STEPS = 2
# The tokenizer's first three are special, and a multimodal model's last stand for images.
TOKENS = range(3, 400)


@dataclasses.dataclass
class Outcome:
    """All but the peak are of the first step. The peak is the last step's, when the optimizer has its state."""

    batches: list[torch.Tensor] = dataclasses.field(default_factory=list)
    weights: dict[str, torch.Tensor] = dataclasses.field(default_factory=dict)
    gradients: dict[str, torch.Tensor] = dataclasses.field(default_factory=dict)
    peak_bytes: int = 0
    changed_weights: bool = False


def dataset(scenario: Json) -> Any:
    rows = range(STEPS * scenario["micro_batch"] * scenario["gradient_accumulation"] * scenario["data_parallel"])
    draw = random.Random(0)

    def tokens() -> list[int]:
        return draw.choices(TOKENS, k=scenario["sequence_length"])

    def words() -> str:
        return "".join(f" t{token}" for token in tokens())

    match scenario["trainer"], scenario["objective"]:
        case "trl", "dpo":
            return datasets.Dataset.from_list([{"prompt": "t3", "chosen": words(), "rejected": words()} for _ in rows])
        case "trl", _:
            return datasets.Dataset.from_list([{"text": words()} for _ in rows])
        case _, "dpo":
            return [{"chosen_ids": torch.tensor(tokens()), "rejected_ids": torch.tensor(tokens())} for _ in rows]
    return [dict.fromkeys(("input_ids", "labels"), torch.tensor(tokens())) for _ in rows]


def treat_the_cpu_as_a_gpu() -> None:
    """Trainer has bf16, and accelerate has FSDP and tensor parallel, only on a GPU."""
    mock.patch.object(accelerate.ParallelismConfig, "_validate_accelerator", lambda *_: None).start()
    mock.patch("transformers.training_args.is_torch_bf16_gpu_available", lambda: True).start()
    # With no device, it answers for CUDA.
    is_enabled = torch.is_autocast_enabled
    mock.patch.object(torch, "is_autocast_enabled", lambda device="cpu": is_enabled(device)).start()
    initialise = accelerate.state.AcceleratorState.__init__

    def with_fsdp(state: Any, *arguments: Any, **options: Any) -> None:
        initialise(state, *arguments, **options)
        if plugin := options.get("fsdp_plugin"):
            state.distributed_type, state.fsdp_plugin = accelerate.DistributedType.FSDP, plugin
            accelerate.PartialState().distributed_type = state.distributed_type
            if state.mixed_precision != "no":
                plugin.set_mixed_precision(state.mixed_precision)

    mock.patch.object(accelerate.state.AcceleratorState, "__init__", with_fsdp).start()


def hide_stand_ins() -> None:
    """On a GPU these are kernels, which allocate nothing. On the CPU they are PyTorch's operators."""

    def uncounted(function: Any) -> Any:
        def call(*arguments: Any, **options: Any) -> Any:
            with _disable_current_modes():
                return function(*arguments, **options)

        return call

    for name in ("_forward_tile", "_backward_tile", "_addmm_fp32"):
        mock.patch.object(chunked_logprob, name, uncounted(getattr(chunked_logprob, name))).start()


def give_triton_floats() -> None:
    """Its interpreter leaves a float argument a Python float, where the compiler makes it a scalar."""
    convert = interpreter._implicit_cvt

    def scalar(value: Any) -> Any:
        if not isinstance(value, float):
            return convert(value)
        return language.tensor(interpreter.TensorHandle(numpy.float32([value]), language.float32), language.float32)

    mock.patch.object(interpreter, "_implicit_cvt", scalar).start()


def whole(tensor: torch.Tensor) -> Any:
    """As an array, which the count of live tensors does not see."""
    return (tensor.full_tensor() if isinstance(tensor, DTensor) else tensor).detach().float().numpy().copy()


def observed(scope: Json, train: str) -> Outcome:
    outcome, model, steps = Outcome(), scope["model"], []

    def trained() -> dict[str, torch.Tensor]:
        return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}

    def note_batch(_: Any, inputs: Any) -> None:
        if torch.is_grad_enabled() and not steps:
            outcome.batches.append(inputs[0].tolist())

    def before_step(*_: Any) -> None:
        if not outcome.gradients:
            outcome.weights = {name: whole(weight) for name, weight in trained().items()}
            outcome.gradients = {name: whole(weight.grad) for name, weight in trained().items()}

    def after_step(optimizer: Any, *_: Any) -> None:
        if optimizer is scope.get("optimizers", [optimizer])[-1] and not hasattr(optimizer, "optimizer"):
            steps.append(optimizer)
            gc.collect()
            outcome.peak_bytes, meter.peak = meter.peak, 0

    model.get_input_embeddings().register_forward_pre_hook(note_batch)
    register_optimizer_step_pre_hook(before_step)
    register_optimizer_step_post_hook(after_step)
    with LiveBytes() as meter:
        exec(train, scope)
    outcome.changed_weights = any((whole(weight) != outcome.weights[name]).any() for name, weight in trained().items())
    return outcome


def draw_adapters(model: Any) -> None:
    """lora_B starts at zero, which would make lora_A's gradient zero."""
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        if "lora_" in name:
            torch.nn.init.normal_(weight, std=0.02)


def run(rank: int, processes: int, port: int, folder: Path, settings: Json) -> None:
    gc.freeze()  # Collecting then passes over the libraries.
    os.chdir(folder)
    os.environ["ACCELERATE_USE_CPU"] = "true"
    if processes > 1:
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(processes))
        os.environ.update(LOCAL_WORLD_SIZE=str(processes), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    datasets.disable_progress_bars()
    treat_the_cpu_as_a_gpu()
    give_triton_floats()
    hide_stand_ins()
    scope = {"MODEL": str(folder / "model"), "dataset": dataset(settings["scenario"])}
    with (folder / f"{rank}.log").open("w") as log, contextlib.redirect_stdout(log), contextlib.redirect_stderr(log):
        exec(settings["launch"], scope)
        if arguments := scope.get("arguments"):
            # Clipping would hide a gradient of the wrong scale.
            arguments.max_steps, arguments.max_grad_norm, arguments.save_strategy = STEPS, 0, "no"
            arguments.learning_rate = 1e-2  # Enough to move a bf16 weight.
        draw_adapters(scope["model"])
        exec(settings["code"], scope)
        torch.save(observed(scope, settings["train"]), folder / f"{rank}.outcome")
