"""Hold recompute-tax against PyTorch, a line for each check.

    python tests/pytorch/validate.py target/release/recompute-tax

The transformers code that the command prints is run on small real models, and the records of measure.py are
audited. A CPU is enough; with a CUDA GPU, offloading is checked as well.

Exit status: 0 if every check holds, 1 if not.
"""

import argparse
import re
import sys
import traceback
import warnings
from pathlib import Path

import served  # noqa: F401
import torch
import transformers

# isort: split
import launches
import records
import snippets
from harness import Failure, Product


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="the recompute-tax command")
    parser.add_argument("--only", default="", metavar="PATTERN", help="run the checks whose name matches this")
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} does not exist; `cargo build --release` makes it")
    product = Product(arguments.binary.resolve())
    every = (check for part in (snippets, launches, records) for check in part.checks(product))
    checks = [check for check in every if re.search(arguments.only, check[0])]
    if not checks:
        parser.error(f"no check has {arguments.only!r} in its name")

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("error", FutureWarning)  # The printed code must use nothing that is deprecated.
    warnings.filterwarnings("ignore", "fan_in_fan_out")  # PEFT sets it for GPT-2 by itself, and says so.
    torch.set_num_threads(1)  # The models are too small to gain from more.
    failed = 0
    for name, check in checks:
        try:
            print(f"ok    {name}: {check()}", flush=True)
        except Exception as error:
            failed += 1
            print(f"FAIL  {name}: {error if isinstance(error, Failure) else traceback.format_exc()}", flush=True)
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    print(f"{len(checks) - failed} of {len(checks)} checks hold ({versions})")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
