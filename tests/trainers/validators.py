"""Each trainer's own checks, as far as they go without a GPU. Each is imported only in its own environment."""

import json
import os
import shlex
import sys
import types
from pathlib import Path
from typing import Any
from unittest import mock

Json = dict[str, Any]


def words(command: str) -> list[str]:
    return shlex.split(command.replace("\\\n", ""))


def gpus(scenario: Json) -> int:
    replicas = max(scenario["data_parallel"] * scenario["context_parallel"], scenario["expert_parallel"])
    return replicas * scenario["tensor_parallel"] * scenario["pipeline_parallel"]


def axolotl(text: str, scenario: Json) -> None:
    import yaml
    from axolotl.integrations.base import PluginManager
    from axolotl.integrations.expert_parallel.args import validate_expert_parallel_topology
    from axolotl.utils.config import prepare_plugins, validate_config
    from axolotl.utils.dict import DictDefault

    PluginManager.get_instance().plugins.clear()
    given = yaml.safe_load(text)
    prepare_plugins(config := DictDefault(given))
    capabilities = {"bf16": True, "fp8": True, "n_gpu": gpus(scenario), "compute_capability": "sm_90"}
    validated = validate_config(config, capabilities, {"torch_version": "2.13.0"})
    validate_expert_parallel_topology(validated)
    # It drops a key that it does not know.
    if dropped := given.keys() - validated.keys():
        raise KeyError(dropped)


def llama_factory(text: str, _: Json) -> None:
    import transformers
    import yaml
    from llamafactory.hparams import parser

    given = yaml.safe_load(text)
    # Trainer would start DeepSpeed on reading this key, so its effect on the checks is given by hand.
    stage = (
        json.loads(Path(given.pop("deepspeed")).read_text())["zero_optimization"]["stage"]
        if "deepspeed" in given
        else 0
    )
    distributed = transformers.training_args.ParallelMode.DISTRIBUTED
    with (
        mock.patch.object(transformers.TrainingArguments, "parallel_mode", distributed),
        mock.patch.multiple(
            parser,
            is_deepspeed_zero3_enabled=lambda: stage == 3,
            is_torch_bf16_gpu_available=lambda: True,
            _check_extra_dependencies=lambda *_: None,
        ),
    ):
        parser.get_train_args(given | {"use_cpu": True})


def torchtitan(text: str, scenario: Json) -> None:
    from torchtitan.config import ConfigManager
    from torchtitan.distributed import ParallelDims, pipeline_parallel

    Path("MODEL.toml").touch()
    flags = words(text)
    job = ConfigManager().parse_args(flags[flags.index("torchtitan.train") + 1 :])
    sizes = job.parallelism
    dimensions = ParallelDims(
        dp_shard=sizes.data_parallel_shard_degree,
        dp_replicate=sizes.data_parallel_replicate_degree,
        cp=sizes.context_parallel_degree,
        tp=sizes.tensor_parallel_degree,
        pp=sizes.pipeline_parallel_degree,
        ep=sizes.expert_parallel_degree,
        etp=sizes.expert_tensor_parallel_degree,
        world_size=gpus(scenario),
    )
    assert job.training.seq_len % dimensions.seq_len_divisor == 0
    if not dimensions.pp_enabled:
        return
    layers = scenario["model"]["num_hidden_layers"]
    with mock.patch.object(pipeline_parallel, "pipeline_module_split", side_effect=StopIteration) as split:
        try:
            pipeline_parallel.pipeline_llm(
                None, mock.Mock(pp=dimensions.pp), job, None, types.SimpleNamespace(n_layers=layers), None, None
            )
        except StopIteration:
            counts = [sum(name.startswith("layers.") for name in stage) for stage in split.call_args.args[-1]]
    stages = dimensions.pp * scenario["virtual_stages"]
    assert counts == [layers // stages] * stages, f"its stages have {counts} layers"


def megatron(text: str, scenario: Json) -> None:
    from megatron.training import arguments

    model = scenario["model"]
    shape = (
        f"--num-layers {model['num_hidden_layers']} --hidden-size {model['hidden_size']} --disable-bias-linear "
        f"--num-attention-heads {model['num_attention_heads']} --kv-channels {model['head_dim']} "
        "--max-position-embeddings 131072 --mock-data --tokenizer-type NullTokenizer --vocab-size 1000 --train-iters 1"
    )
    experts = model.get("num_experts") or model.get("num_local_experts")
    argv = ["pretrain_gpt.py", *words(shape), *(["--num-experts", str(experts)] if experts else []), *words(text)]
    environment = {"WORLD_SIZE": str(gpus(scenario))}
    # As the text's note asks.
    if scenario["tensor_parallel"] * scenario["context_parallel"] > 1 and scenario["zero_stage"] < 2:
        environment["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"
    with (
        mock.patch.object(sys, "argv", argv),
        mock.patch.dict(os.environ, environment),
        mock.patch.object(arguments, "get_device_arch_version", lambda: 9),
        mock.patch("torch.cuda.get_device_capability", lambda *_: (9, 0)),
    ):
        arguments.validate_args(arguments.parse_args())


def vllm(text: str, _: Json) -> None:
    import vllm.platforms
    from vllm.platforms.cpu import CpuPlatform

    vllm.platforms.current_platform = CpuPlatform()
    from vllm.config import SchedulerConfig
    from vllm.entrypoints.cli.serve import make_arg_parser, validate_parsed_serve_args
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parsed = make_arg_parser(FlexibleArgumentParser()).parse_args(words(text)[2:])
    validate_parsed_serve_args(parsed)
    SchedulerConfig(
        max_model_len=parsed.max_model_len,
        max_num_batched_tokens=parsed.max_num_batched_tokens,
        max_num_seqs=parsed.max_num_seqs or 1024,
        is_encoder_decoder=False,
    )


VALIDATORS = {
    "axolotl": axolotl,
    "llama-factory": llama_factory,
    "torchtitan": torchtitan,
    "megatron": megatron,
    "vllm": vllm,
}
