# /// script
# requires-python = ">=3.11"
# dependencies = ["torch>=2.11", "transformers>=5.27.1,<6", "peft>=0.22", "psutil"]
# ///
"""Run a Recompute Tax scenario in PyTorch and write its audit record.

    uv run measure.py scenario.json --max-tax 35 --output record.json

The model is built from its config with random weights; nothing is downloaded.
The scenario runs as written, and its baseline with no recomputation.

With a CUDA GPU, memory, FLOPs and step time are measured. A baseline too large
for the GPU is traced on fake tensors, which have shapes but no data. With no
GPU, both runs are traced. measurement.sources tells each figure's origin.

Exit status: 0 if a record was written, 2 if the input or the run was refused.
"""

import argparse
import sys
from pathlib import Path


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", metavar="FILE", help="a record or a scenario, in JSON; - reads standard input")
    parser.add_argument("--max-tax", type=float, metavar="PERCENT", help="the FLOP tax limit (default: the record's)")
    parser.add_argument("--population", metavar="TEXT", help="what the figures describe (default: a summary)")
    parser.add_argument("--output", type=Path, metavar="PATH", help="where the record goes (default: standard output)")
    parser.add_argument(
        "--tensors",
        choices=["auto", "real", "fake"],
        default="auto",
        help="auto is real on a GPU and fake without one; real without a GPU suits small models only",
    )
    return parser.parse_args()


def progress(message: str) -> None:
    print(f"measure.py: {message}", file=sys.stderr, flush=True)
