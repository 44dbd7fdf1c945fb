"""Writes a synthetic snapshot of about 100 MB: large_snapshot.py FROM TO

A recorded run's last step repeats. Its addresses do not pair up across steps, so only its size means anything.
"""

import pickle
import sys
from pathlib import Path

SIZE = 100e6

snapshot = pickle.loads(Path(sys.argv[1]).read_bytes())
events, marks = snapshot["device_traces"][0], snapshot["external_annotations"]
*_, start, end = (mark["time_us"] for mark in marks if mark["stage"] == "END" and "Optimizer.step" in mark["name"])
step = [[entry for entry in own if start < entry["time_us"] <= end] for own in (events, marks)]
events[:] = [event for event in events if event["time_us"] <= end]


def repeat(first: int, count: int) -> None:
    for number in range(first, first + count):
        for entries, own in zip((events, marks), step, strict=True):
            # Copies, since a pickle writes what is shared only once.
            copies = pickle.loads(pickle.dumps(own))
            entries.extend(entry | {"time_us": entry["time_us"] + number * (end - start)} for entry in copies)


repeat(1, 10)
repeat(11, round(12 * SIZE / len(pickle.dumps(snapshot))) - 12)
Path(sys.argv[2]).write_bytes(pickle.dumps(snapshot))
