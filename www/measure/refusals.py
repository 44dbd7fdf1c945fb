"""How the script says no."""

import contextlib
import difflib
import json
from collections.abc import Iterable, Iterator
from typing import Any


class Refusal(Exception):
    """An input or a run that this script cannot handle, in words for the user."""


def shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."


def suggestion(word: Any, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(str(word), sorted(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


@contextlib.contextmanager
def failures_explained(context: str) -> Iterator[None]:
    """PyTorch and transformers reject a config with any exception type; their words name the cause."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(f"{context}: {' '.join(str(error).split())[:400] or type(error).__name__}") from error
