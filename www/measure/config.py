"""A model's config, as transformers builds it."""

import copy
import dataclasses
import re
from typing import Any

import transformers

from .refusals import Refusal, failures_explained, shown
from .schema import FAMILIES, Json
from .values import read_count

# Types that transformers has no causal language model for, and the one with the same layers.
ALIASES = {
    "deepseek_ref": "deepseek_v4",
    "kimi_k2": "deepseek_v3",
    "mimo": "qwen2",
    "minimax_m3": "minimax_m3_vl_text",
    "minimax_m3_vl": "minimax_m3_vl_text",
    "qwen2_5_vl": "qwen2",
    "qwen2_vl": "qwen2",
    "qwen3_vl_moe_text": "qwen3_moe",
    "qwen3_vl_text": "qwen3",
}
# They say what the checkpoint has beyond an unquantised language model, which is all that this script builds.
CHECKPOINT_KEYS = ("quantization_config", "compression_config", "vision_config", "audio_config", "reading_notes")


def as_built(model: Json) -> Json:
    """The config of what is measured, so that the record's estimate is of the same."""
    kept = {k: v for k, v in model.items() if k not in CHECKPOINT_KEYS and not k.startswith("checkpoint_")}
    return kept | ({"text_config": as_built(kept["text_config"])} if isinstance(kept.get("text_config"), dict) else {})


def read_config(model: Any, treat_as: Any) -> Any:
    if isinstance(model, str):
        raise Refusal(
            f"model is only the name {shown(model)}, and this script needs the model's dimensions. To get a file that "
            "has them, run `recompute-tax record FILE --max-tax 100 > record.json` on this one, or open it on the "
            "page and press Export JSON. Then run this script on the new file."
        )
    if not isinstance(model, dict):
        raise Refusal(f"model must be the object in a config.json, not {shown(model)}.")
    language_model = model["text_config"] if isinstance(model.get("text_config"), dict) else model
    # Quantisation is not applied, and code that a config points to is never fetched.
    fields = {k: copy.deepcopy(v) for k, v in as_built(language_model).items() if k != "auto_map"}
    stated = fields.pop("model_type", model.get("model_type"))
    stated = ALIASES.get(stated, stated) if isinstance(stated, str) else stated
    family = stated if stated in FAMILIES else treat_as or stated
    if not isinstance(family, str):
        raise Refusal("model has no model_type. Add it, or name a family in treat_as.")
    if family not in transformers.CONFIG_MAPPING or (
        transformers.CONFIG_MAPPING[family] not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    ):
        raise Refusal(
            f"transformers {transformers.__version__} has no causal language model of type {shown(family)}. "
            "Name a family with the same layers in treat_as."
        )
    with failures_explained("transformers rejects the model's config"):
        # JSON does not tell 30 from 30.0, and transformers refuses the first where it declares a float.
        for field in dataclasses.fields(transformers.CONFIG_MAPPING[family]):
            declared = set(re.findall(r"\w+", str(field.type)))
            if type(fields.get(field.name)) is int and "float" in declared and "int" not in declared:
                fields[field.name] = float(fields[field.name])
        config = transformers.AutoConfig.for_model(family, **fields).get_text_config()
    for dimension in ("num_hidden_layers", "hidden_size", "vocab_size"):
        read_count(f"the model's {dimension}", getattr(config, dimension, None))
    config.pad_token_id = None  # Nothing is padded, and a family's default can lie outside a smaller vocabulary.
    return config
