"""The command."""

import json
import sys

import torch
import transformers

from .arguments import parse_arguments, progress
from .documents import read_document
from .models import Tensors
from .records import audit_record
from .refusals import Refusal, failures_explained


def main() -> int:
    arguments = parse_arguments()
    tensors: Tensors = "fake"
    if arguments.tensors != "fake" and torch.cuda.is_available():
        tensors = "cuda"
    elif arguments.tensors == "real":
        tensors = "cpu"
    transformers.logging.set_verbosity_error()
    output = arguments.output
    try:
        if output and (output.is_dir() or not output.parent.is_dir()):
            raise Refusal(f"cannot write {output}: --output must name a file in a folder that exists.")
        record = audit_record(read_document(arguments.file), tensors, arguments.max_tax, arguments.population)
        text = json.dumps(record, indent=2) + "\n"
        with failures_explained(f"cannot write {output or 'the record'}"):
            if output:
                output.write_text(text, encoding="utf-8")
            else:
                print(text, end="", flush=True)
    except Refusal as refusal:
        progress(str(refusal))
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
