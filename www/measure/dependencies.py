"""Runs before the slow imports, which --help and usage errors should not wait for, or need."""

import importlib.util
import os
import sys

from .arguments import parse_arguments, progress

os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Otherwise the profiler logs each start and stop, and a missing GPU.

if __name__ == "__main__":
    parse_arguments()
    if missing := [name for name in ("torch", "transformers", "psutil") if not importlib.util.find_spec(name)]:
        remedy = "Start it with `uv run measure.py`, or first `pip install torch transformers peft psutil`."
        progress(f"No module named {', '.join(missing)}. {remedy}")
        sys.exit(2)
