"""The run that is measured."""

import dataclasses
from typing import Any, Self

from .config import read_config
from .refusals import Refusal, shown, suggestion
from .schema import KEYS, POLICIES, SCHEMA, Json, has_effect
from .values import read_choice, read_count, read_value

WHOLE_LAYER_POLICIES = ("keep-matmuls", "keep-attention", "full")
# The names that this script can run, where the schema has more.
RUNNABLE = {
    "precision": ("bf16", "bf16-autocast", "fp16", "fp16-autocast", "fp32"),
    "optimizer": ("adamw", "adamw-foreach", "none"),
    "loss": ("plain", "chunked"),
}
# These steer the estimator or the planner, or need several GPUs to matter.
PASSED_THROUGH = (
    *(
        "gpu",
        "reserve_gib",
        "allocator",
        "attention_flops",
        "sequence_parallel",
        "zero_stage",
        "utilisation",
        "allow_offload",
    ),
    *("allow_fused_loss", "latency_budget_ms", "gpu_memory_utilization", "max_num_seqs", "sync_each_batch"),
    *("minimise", "margin_percent", "gpus", "global_batch_tokens", "gpus_per_node", "price_per_gpu_hour"),
    *("training_tokens", "deadline_days", "gpu_prices"),
    *("sustained_share", "product_tflops", "attention_tflops", "memory_gb_per_s", "link_gb_per_s"),
    *("network_gb_per_s", "host_gb_per_s", "host_update_gb_per_s", "launch_us", "hop_us"),
)


@dataclasses.dataclass(frozen=True)
class Scenario:
    """The part of a scenario that decides what runs. Every field after the first two is the key of that name."""

    config: Any
    policies: tuple[str, ...]  # one for each layer
    sequence_length: int
    mode: str
    micro_batch: int
    gradient_accumulation: int
    attention: str
    precision: str
    optimizer: str
    loss: str
    loss_chunk_tokens: int
    lora_rank: int | None
    lora_targets: str
    lora_dropout: float
    reentrant: bool
    offload: bool
    chunk_tokens: int | None
    logits: str

    def baseline(self) -> Self:
        """The same run with nothing recomputed, offloaded or chunked."""
        policies = ("none",) * len(self.policies)
        return dataclasses.replace(
            self, policies=policies, loss="plain", reentrant=False, offload=False, chunk_tokens=None
        )


def read_policies(policy: Any, every: int, layers: int) -> tuple[str, ...]:
    if not isinstance(policy, list):
        name = read_choice("policy", policy, POLICIES)
        return tuple("none" if index % every else name for index in range(layers))
    policies: list[str] = []
    for run in policy:
        if not isinstance(run, dict) or set(run) != {"policy", "layers"}:
            raise Refusal(f'a run of layers looks like {{"policy": "full", "layers": 24}}, not {shown(run)}.')
        count = read_count("a run's layers", run["layers"])
        if len(policies) + count > layers:
            raise Refusal(f"the runs in policy are longer than the model, which has {layers} layers.")
        policies += [read_choice("policy", run["policy"], POLICIES)] * count
    return tuple(policies + ["none"] * (layers - len(policies)))


def values_of(document: Json) -> Json:
    """Every key of the schema, checked, with its default where it is absent, null or of the other mode."""
    for key in document:
        if key not in KEYS:
            raise Refusal(f"a scenario has no key {shown(key)}.{suggestion(key, KEYS)}")
    given = {key: value for key, value in document.items() if value is not None}
    for key in SCHEMA["required"]:
        if key not in given:
            raise Refusal(f"the scenario has no {key}.")
    values = {key: schema.get("default") for key, schema in KEYS.items()}
    mode = read_value("mode", given.get("mode", values["mode"]))
    precision = str(given.get("precision", values["precision"])).partition("-")[0]
    for key, value in given.items():
        # A type named after the precision is the default, spelt out.
        if has_effect(key, mode) and not (key.endswith("_dtype") and value in (precision, "unquantised")):
            values[key] = value if key in ("model", "gpu", "policy") else read_value(key, value)
    return values


def read_scenario(document: Json) -> Scenario:
    """Check a scenario's JSON object; raises Refusal."""
    values = values_of(document)
    config = read_config(values.pop("model"), values.pop("treat_as"))
    policies = read_policies(values.pop("policy"), values.pop("every_n_layers"), config.num_hidden_layers)
    fields = {field.name: values.pop(field.name) for field in dataclasses.fields(Scenario)[2:]}
    for key, names in RUNNABLE.items():
        read_choice(key, fields[key], names)
    # So a key that this script has not learnt is refused, and never ignored.
    for key, value in values.items():
        if key not in PASSED_THROUGH and value != KEYS[key].get("default"):
            raise Refusal(f"cannot run {key} {shown(value)}: this script runs transformers, unquantised, on one GPU.")
    fields["offload"] &= any(policy in WHOLE_LAYER_POLICIES for policy in policies)
    return Scenario(config=config, policies=policies, **fields)
