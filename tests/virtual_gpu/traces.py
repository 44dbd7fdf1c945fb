"""The traces that our model of the allocator is held to."""

import pickle
from collections.abc import Iterator

from machine import SNAPSHOT, Json, Machine

SMALL = {"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 1024, "intermediate_size": 4096}
SMALL |= {"num_attention_heads": 8, "vocab_size": 32000}
TRACED: dict[str, Json] = {
    "all weights, no recomputation": {"sequence_length": 3000},
    "FSDP on four GPUs": {"sequence_length": 9000, "policy": "full", "data_parallel": 4, "zero_stage": 3},
}


def words_of(events: list[Json]) -> Iterator[str]:
    requests: dict[int, int] = {}
    streams: dict[int, int] = {}
    count = 0
    for event in events:
        if event["action"] == "alloc":
            requests[event["addr"]], count = count, count + 1
            stream = streams.setdefault(event["stream"], len(streams))
            yield f"{event['size']}@{stream}" if stream else str(event["size"])
        elif event["action"] == "free_completed":
            yield f"-{requests.pop(event['addr'])}"


def record_trace(machine: Machine, name: str) -> Json:
    script = machine.write_script({"model": SMALL, "gpu": "h100-sxm", "attention": "sdpa"} | TRACED[name])
    measured = machine.record("trl", "h100-sxm", script)
    peak, reserved = measured["peak_bytes"], measured["peak_reserved_bytes"]
    outcomes = machine.replay("trl", [peak + (reserved - peak) * step // 40 for step in range(41)])["completes"]
    words = words_of(pickle.loads((machine.folder / SNAPSHOT).read_bytes())["device_traces"][0])
    return {"name": name, "peak_reserved_bytes": reserved, "completes": outcomes, "events": " ".join(words)}
