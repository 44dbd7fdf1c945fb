"""The input file: a record or a bare scenario."""

import json
import math
import re
import sys
from pathlib import Path
from typing import Any, NoReturn

from .refusals import Refusal, shown
from .schema import Json
from .values import AMBIGUOUS, Ambiguous


def read_document(name: str) -> Json:
    def without_repeats(pairs: list[tuple[str, Any]]) -> Json:
        members: Json = {}
        for key, value in pairs:
            if key in members:
                raise Refusal(f"the key {shown(key)} stands twice.")
            members[key] = value
        return members

    def not_a_number(text: str) -> NoReturn:
        raise Refusal(f"{text[:40]} is not a number that JSON can hold.")

    def finite(text: str) -> float:
        if AMBIGUOUS.fullmatch(text):
            return Ambiguous(text)
        return float(text) if math.isfinite(float(text)) else not_a_number(text)

    label = "standard input" if name == "-" else name
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
        document = json.loads(data, object_pairs_hook=without_repeats, parse_constant=not_a_number, parse_float=finite)
    except OSError as error:
        raise Refusal(f"cannot read {label}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{label} is not JSON: {error}.") from error
    if not isinstance(document, dict):
        raise Refusal(f"{label} must hold one JSON object, a record or a scenario.")
    return document


def folded(key: str) -> str:
    """A record's keys may come in any letter case and word style."""
    return re.sub(r"[\s_-]", "", key).lower()


def field_of(record: Json, key: str) -> Any:
    return next((value for name, value in record.items() if folded(name) == folded(key)), None)


def split_document(document: Json) -> tuple[Json, Json]:
    """The record, empty for a bare scenario, and the scenario."""
    if isinstance(scenario := field_of(document, "scenario"), dict):
        return document, scenario
    if field_of(document, "forward_flops_tflops") is not None or scenario is not None:
        raise Refusal("this record has no scenario object, so there is nothing to run.")
    if "model_type" in document:
        raise Refusal('this is a model\'s config. Put it in a scenario: {"model": {...}, "sequence_length": "32k"}.')
    return {}, document
