"""One key's value, checked against the schema."""

import re
import sys
from collections.abc import Sequence
from typing import Any

from .refusals import Refusal, shown
from .schema import KEYS, forms_of, names_for

AMBIGUOUS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


class Ambiguous(float):
    """A number written like 32.000, whose point may part thousands."""


def is_number(value: Any) -> bool:
    return type(value) in (int, float, Ambiguous) and abs(value) <= sys.float_info.max


def read_choice(key: str, value: Any, choices: Sequence[str]) -> str:
    if value not in choices:
        raise Refusal(f"cannot run {key} {shown(value)}; the choices here are {', '.join(choices)}.")
    return str(value)


def read_count(key: str, value: Any, least: int = 1, most: int = 2**27) -> int:
    if isinstance(value, Ambiguous) and 1000 * value <= most:
        raise Refusal(f"{key} is {value:.3f}, which is ambiguous: the point may part thousands. Write it without one.")
    if not is_number(value) or value != int(value) or not least <= value <= most:
        raise Refusal(f"{key} must be a whole number from {least} to {most:,}, not {shown(value)}.")
    return int(value)


def token_count(text: str) -> Any:
    """The number that a text like 32k stands for, or the text itself."""
    if AMBIGUOUS.fullmatch(text):
        return Ambiguous(text)
    parts = re.fullmatch(r"(\d+\.?\d*) ?([kKmM]?)", text)
    return float(parts[1]) * {"": 1, "k": 2**10, "m": 2**20}[parts[2].lower()] if parts else text


def read_value(key: str, value: Any) -> Any:
    """For every key but model, gpu and policy, which have readers of their own."""
    form, *others = forms_of(KEYS[key])
    match form.get("type"):
        case "boolean" if not isinstance(value, bool):
            raise Refusal(f"{key} must be true or false, not {shown(value)}.")
        case "number" if not (is_number(value) and form["minimum"] <= value <= form["maximum"]):
            raise Refusal(f"{key} must be a number from {form['minimum']} to {form['maximum']}, not {shown(value)}.")
        case "boolean" | "number":
            return value
        case "integer":
            count = token_count(value) if others and isinstance(value, str) else value
            return read_count(key, count, form["minimum"], form["maximum"])
    return read_choice(key, value, names_for(key))
