"""Run the whole script that `recompute-tax settings` prints: it must train, with the plain run's gradients, in the
bytes of the estimate."""

import contextlib
import functools
import multiprocessing
import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import launch_worker
import tokenizers
import torch
import transformers
from harness import HEADS, MODELS, Check, Failure, Json, Product, require, require_close, require_same_gradients
from launch_worker import Outcome

PEAK_PERCENT = 3
FP32_ROUNDING, HALF_ROUNDING = 1e-4, 5e-2

SIZES = {"hidden_size": 256, "intermediate_size": 768, "vocab_size": 2000, "num_hidden_layers": 3, **HEADS}
LLAMA = MODELS["llama"] | SIZES
VISION = {"num_hidden_layers": 2, "hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
GEMMA3 = {
    "model_type": "gemma3",
    "text_config": {"model_type": "gemma3_text", **SIZES, "sliding_window": 1024},
    "vision_config": VISION | {"image_size": 4, "patch_size": 2},
    "mm_tokens_per_image": 4,
}
QWEN_VL = {
    "model_type": "qwen2_5_vl",
    "text_config": {"model_type": "qwen2_5_vl_text", **SIZES, "head_dim": 64},
    "vision_config": {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 256},
}
QWEN_VL["text_config"]["rope_parameters"] = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [8, 12, 12]}

MIX = [{"policy": "keep-attention", "layers": 1}, {"policy": "keep-matmuls", "layers": 1}]
CHUNKED = {"loss": "chunked", "loss_chunk_tokens": 200}
DDP = {"data_parallel": 2}
FSDP = DDP | {"zero_stage": 3}
ACCUMULATING = {"gradient_accumulation": 2}
QLORA = {"lora_rank": 8, "weight_dtype": "nf4", "precision": "bf16"}
# Triton's interpreter is slow.
LIGER = {"kernels": "liger", "loss": "fused", "sequence_length": 8, "micro_batch": 1}
CASES: dict[str, dict[str, Json]] = {
    "loop": {
        "a mix, the chunked loss, FSDP": {"policy": MIX, **CHUNKED, **FSDP},
        "the chunked loss, DDP, accumulation": {"policy": "full", **CHUNKED, **DDP, **ACCUMULATING},
        "fp32 shards, whole gradients": {"precision": "bf16-master", "sync_each_batch": False, **FSDP, **ACCUMULATING},
        "MLP tiles": {"mlp_tiles": 4, **CHUNKED},
        "MLP tiles under full": {"mlp_tiles": 3, "policy": "full", **CHUNKED, "sequence_length": 1024},
        "DPO": {"objective": "dpo", "policy": "full"},
        "DPO, LoRA": {"objective": "dpo", "lora_rank": 8},
        "Muon": {"optimizer": "muon", "sequence_length": 16},
        "Adafactor": {"optimizer": "adafactor", "sequence_length": 16},
        "SGD": {"optimizer": "sgd", "sequence_length": 16},
        "8-bit AdamW": {"optimizer": "adamw-8bit"},
        "Liger": LIGER | {"policy": [{"policy": "keep-attention", "layers": 1}, {"policy": "mlp", "layers": 1}]},
    },
    "transformers": {
        "its defaults": {"precision": None},
        "autocast": {"precision": "bf16-autocast", "policy": "full"},
        "a mix, the chunked loss, DDP, accumulation": {"policy": MIX, **CHUNKED, **DDP, **ACCUMULATING},
        "FSDP with its fp32 shards": {"precision": None, **FSDP},
        "FSDP, accumulation": {"policy": "full", **FSDP, **ACCUMULATING},
        "FSDP, accumulation, synced, the chunked loss": {"sync_each_batch": True, **CHUNKED, **FSDP, **ACCUMULATING},
        "FSDP, LoRA": {"precision": None, "lora_rank": 8, **FSDP},
        "tensor parallel": {"tensor_parallel": 2, "policy": "full"},
        "LoRA in bf16": {"precision": None, "lora_rank": 8, "lora_targets": "attention", **CHUNKED},
        "QLoRA": QLORA | {"double_quant": True},
        "QLoRA, upcast": QLORA | {"kbit_upcast": True, "policy": "full"},
        "QLoRA, FSDP": QLORA | FSDP,
        "QLoRA, experts": QLORA | {"model": MODELS["qwen3_moe"], "lora_targets": "attention"},
        "Gemma 3 with its vision tower": {"model": GEMMA3, "policy": MIX, **CHUNKED},
        "Qwen2.5-VL, LoRA": {"model": QWEN_VL, "treat_as": "qwen2", "lora_rank": 8, "policy": "full"},
        "Liger": LIGER | {"policy": "full"},
    },
    "trl": {
        "its defaults": {"precision": None},
        "keep-attention, DDP": {"policy": "keep-attention", **DDP},
        "a mix, FSDP, accumulation": {"precision": None, "policy": MIX, **FSDP, **ACCUMULATING},
        "QLoRA": QLORA | {"policy": "none"},
        "DPO": {"objective": "dpo"},
        "DPO, FSDP": {"objective": "dpo", "precision": None, **FSDP},
        "DPO, QLoRA": QLORA | {"objective": "dpo", "policy": "none", "precision": "fp32"},
    },
}


def save_model(config: Json, folder: Path) -> None:
    is_multimodal = "vision_config" in config
    loader = transformers.AutoModelForImageTextToText if is_multimodal else transformers.AutoModelForCausalLM
    torch.manual_seed(0)
    # In bf16, so that every precision starts from the same weights.
    loader.from_config(transformers.AutoConfig.for_model(**config), dtype="bfloat16").save_pretrained(folder)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"t{token}": token for token in range(500)}, "t0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<end>").save_pretrained(
        folder
    )


@functools.cache
def workers() -> Any:
    os.environ["TRITON_INTERPRET"] = "1"  # Liger's kernels then run on the CPU.
    os.environ["TRANSFORMERS_VERBOSITY"] = "error"
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)  # The server does not take our sys.path.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["launch_worker"])
    return context


def launched(settings: Json, folder: Path) -> list[Outcome]:
    count = settings["scenario"]["data_parallel"] * settings["scenario"]["tensor_parallel"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [(rank, count, port, folder, settings) for rank in range(count)]
    processes = [workers().Process(target=launch_worker.run, args=one) for one in arguments]
    for process in processes:
        process.start()
    for process in processes:
        process.join(timeout=180)
        process.kill()
    require(all(process.exitcode == 0 for process in processes), "the script failed")
    return [torch.load(folder / f"{rank}.outcome", weights_only=False) for rank in range(count)]


def plain_gradients(product: Product, given: Json, folder: Path, outcomes: list[Outcome]) -> dict[str, torch.Tensor]:
    """Of the same weights on the same tokens, in one process, with no recomputation and no trainer."""
    kept = ("model", "treat_as", "sequence_length", "lora_rank", "lora_targets", "weight_dtype", "double_quant")
    plain = {key: given[key] for key in kept if key in given} | {"attention": "sdpa", "precision": "fp32"}
    scope: Json = {"MODEL": folder / "model"}
    exec(product.ask("settings", plain)["launch"], scope)
    model = scope["model"].train()
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    for name, weight in weights.items():
        weight.data.copy_(torch.from_numpy(outcomes[0].weights[name]))

    def log_likelihoods(tokens: torch.Tensor) -> torch.Tensor:
        logits = model(input_ids=tokens, use_cache=False).logits[:, :-1]
        return logits.log_softmax(-1).gather(-1, tokens[:, 1:, None]).sum((1, 2))

    batches = [
        torch.tensor(batch) for outcome in outcomes[: given.get("data_parallel", 1)] for batch in outcome.batches
    ]
    shapes = {batch.shape[1] for batch in batches}
    require(shapes == {given["sequence_length"]}, f"the sequences have {shapes} tokens")
    for tokens in batches:
        own = log_likelihoods(tokens)
        if given.get("objective") == "dpo":
            # TRL's reference is the model as it came, adapters included.
            has_bare_reference = "lora_rank" in given and given["trainer"] != "trl"
            with torch.no_grad(), model.disable_adapter() if has_bare_reference else contextlib.nullcontext():
                before = log_likelihoods(tokens)
            chosen, rejected = (own - before).chunk(2)
            loss = -torch.nn.functional.logsigmoid(0.1 * (chosen - rejected)).mean()
        else:
            loss = -own.mean() / (tokens.shape[1] - 1)
        (loss / len(batches)).backward()
    return {name: weight.grad for name, weight in weights.items()}


def trains(product: Product, keys: Json, change: Callable[[Json], Json] = dict) -> str:
    given = {"model": LLAMA, "sequence_length": 256, "micro_batch": 2, "attention": "sdpa", "precision": "fp32"} | keys
    settings = product.ask("settings", given)
    require(not settings["missing"], f"the text leaves out {settings['missing']}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_model(given["model"], folder / "model")
        outcomes = launched(change(settings), folder)
        expected = plain_gradients(product, given, folder, outcomes)
    tolerance = FP32_ROUNDING if settings["scenario"]["precision"] == "fp32" else HALF_ROUNDING
    for outcome in outcomes:
        require(outcome.changed_weights, "no weight changed")
        found = {name: torch.from_numpy(gradient) for name, gradient in outcome.gradients.items()}
        gradients = require_same_gradients(found, expected, tolerance)
    estimate = product.ask("estimate", given)["memory"]["peak_bytes"]
    require(estimate == settings["peak_bytes"], "the text's peak is not the estimate's")
    return f"{gradients}; {require_close('peak', outcomes[0].peak_bytes, estimate, PEAK_PERCENT)}"


def rejected(cause: str, product: Product, keys: Json, change: Callable[[Json], Json] = dict) -> str:
    try:
        trains(product, keys, change)
    except Failure as failure:
        require(str(failure).startswith(cause), f"rejected for another cause: {failure}")
        return str(failure)
    raise Failure("it passed")


def checks(product: Product) -> Iterator[Check]:
    for trainer, cases in CASES.items():
        for name, keys in cases.items():
            yield f"launch, {trainer}, {name}", functools.partial(trains, product, {"trainer": trainer} | keys)

    def unsynced(settings: Json) -> Json:
        return settings | {"launch": settings["launch"].replace('"sync_each_batch": True', '"sync_each_batch": False')}

    synced = {"trainer": "transformers", "sync_each_batch": True, **FSDP, **ACCUMULATING}
    yield "launch, rejected, without sync_each_batch", functools.partial(rejected, "peak", product, synced, unsynced)
    # This is why the estimate warns of it, and the planner never chooses it.
    in_place = LIGER | {"policy": "keep-matmuls"}
    yield "launch, rejected, Liger under keep-matmuls", functools.partial(rejected, "gradients", product, in_place)
