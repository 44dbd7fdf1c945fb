"""Importing this builds measure.py as it is served, and puts it where `import measure` finds it."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "target" / "served"


def build() -> None:
    text = subprocess.run(["node", ROOT / "www/build/measure.mjs"], capture_output=True, check=True).stdout
    script = FOLDER / "measure.py"
    # Processes that a check starts import this too, and must not rewrite the file under each other.
    if not script.is_file() or script.read_bytes() != text:
        FOLDER.mkdir(parents=True, exist_ok=True)
        script.write_bytes(text)


build()
sys.path.insert(0, str(FOLDER))
