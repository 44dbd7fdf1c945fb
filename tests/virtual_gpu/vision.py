"""What a blank checkpoint needs to take images: its whole config, its image tokens and its processor."""

from typing import Any

import transformers

Json = dict[str, Any]

QWEN_TOKENS = ["<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
# ms-swift has the published ids in its code.
QWEN_IDS = dict(zip(QWEN_TOKENS, [151644, 151645, 151652, 151653, 151655, 151656], strict=True))
QWEN3_5_IDS = dict(zip(QWEN_TOKENS, [248045, 248046, 248053, 248054, 248056, 248057], strict=True))
GEMMA_NAMES = ["boi_token", "eoi_token", "image_token", "boa_token", "eoa_token", "audio_token", "video_token"]
GEMMA_TOKENS = ["<start_of_image>", "<end_of_image>", "<image_soft_token>", "<boa>", "<eoa>", "<audio>", "<|video|>"]
GEMMA_IDS = dict(zip(GEMMA_TOKENS, range(255999, 256006), strict=True))


def token_ids(kind: str) -> dict[str, int]:
    return GEMMA_IDS if kind.startswith("gemma") else QWEN3_5_IDS if kind == "qwen3_5" else QWEN_IDS


def named_tokens(kind: str) -> dict[str, str]:
    return dict(zip(GEMMA_NAMES, GEMMA_TOKENS, strict=True)) if kind.startswith("gemma") else {}


def chat_template(kind: str) -> str:
    marks = {"gemma3": "<start_of_image>", "gemma4": "<image_soft_token>"}
    image = marks.get(kind, "<|vision_start|><|image_pad|><|vision_end|>")
    parts = "{% for p in m['content'] %}{% if p['type'] == 'image' %}" + image + "{% else %}{{ p['text'] }}{% endif %} "
    content = "{% if m['content'] is string %}{{ m['content'] }}{% else %}" + parts + "{% endfor %}{% endif %}"
    return "{% for m in messages %}" + content + " <eos> {% endfor %}"


def qwen_config(text: Json, tower: Json) -> Json:
    kind, hidden = tower["kind"], text["hidden_size"]
    vision = {"depth": tower["layers"], "num_heads": tower["heads"]}
    if kind == "qwen2_vl":
        vision |= {"embed_dim": tower["width"], "hidden_size": hidden}
    else:
        vision |= {"hidden_size": tower["width"], "intermediate_size": tower["mlp_width"], "out_hidden_size": hidden}
    if kind == "qwen3_vl":
        vision["deepstack_visual_indexes"] = [5, 11, 17]
    if kind != "qwen3_5":
        sections = [24, 20, 20] if kind == "qwen3_vl" else [16, 24, 24]
        rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": sections}
        text = text | {"model_type": f"{kind}_text", "rope_parameters": rope}
    names = ["vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id"]
    ids = dict(zip(names, list(token_ids(kind).values())[2:], strict=True))
    return {"text_config": text, "vision_config": vision} | ids


def gemma_config(text: Json, tower: Json) -> Json:
    vision = {"num_hidden_layers": tower["layers"], "hidden_size": tower["width"]}
    vision |= {"intermediate_size": tower["mlp_width"], "num_attention_heads": tower["heads"]}
    if tower["kind"] == "gemma3":
        vision |= {"image_size": 896, "patch_size": 14, "vision_use_head": False}
        ids = {f"{name}_index": GEMMA_IDS[token] for name, token in list(named_tokens("gemma3").items())[:3]}
        return {"text_config": text, "vision_config": vision} | ids
    # The models that clamp are those that have an audio tower too.
    is_small = tower.get("clamps", False)
    vision |= {"num_key_value_heads": tower["heads"], "head_dim": tower["width"] // tower["heads"]}
    vision |= {"use_clipped_linears": is_small}
    ids = {f"{name}_id": GEMMA_IDS[token] for name, token in named_tokens("gemma4").items()}
    return {"text_config": text, "vision_config": vision, "audio_config": {} if is_small else None} | ids


def whole_config(text: Json, tower: Json) -> Json:
    """From the language model's config, and our own description of the tower."""
    parts = (gemma_config if tower["kind"].startswith("gemma") else qwen_config)(text, tower)
    is_tied = text.get("tie_word_embeddings", tower["kind"].startswith("gemma"))
    return {"model_type": tower["kind"], "tie_word_embeddings": is_tied} | parts


def processor(kind: str, tokenizer: Any) -> Any:
    """With the limits that the published checkpoints have."""
    common = {"tokenizer": tokenizer, "chat_template": chat_template(kind)}
    if kind == "gemma3":
        return transformers.Gemma3Processor(
            transformers.Gemma3ImageProcessor(size={"height": 896, "width": 896}), **common
        )
    if kind == "gemma4":
        return transformers.Gemma4Processor(
            feature_extractor=transformers.Gemma4AudioFeatureExtractor(),
            image_processor=transformers.Gemma4ImageProcessor(),
            video_processor=transformers.Gemma4VideoProcessor(),
            **common,
        )
    patch = 14 if kind.startswith("qwen2") else 16
    size = {"shortest_edge": 16 * patch**2, "longest_edge": 16384 * (2 * patch) ** 2}
    images = transformers.Qwen2VLImageProcessor(patch_size=patch, size=size)
    if kind.startswith("qwen3"):
        return transformers.Qwen3VLProcessor(images, video_processor=transformers.Qwen3VLVideoProcessor(), **common)
    made = transformers.Qwen2VLProcessor if kind == "qwen2_vl" else transformers.Qwen2_5_VLProcessor
    return made(images, video_processor=transformers.Qwen2VLVideoProcessor(), **common)
