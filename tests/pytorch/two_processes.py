"""Measure the cases behind fixtures/reference/two-process.jsonl on two CPU processes, one JSON line each.

    python tests/pytorch/two_processes.py --output fixtures/reference/two-process.jsonl

A small Llama trains on real tensors over gloo, and rank 0's allocator events give its bytes. Weights
that fully_shard has gathered count in peak_bytes and not in held_bytes; gloo's own copies count in neither.
"""

import argparse
import collections
import dataclasses
import gc
import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import served  # noqa: F401
import torch
import transformers
from gpu_cases import scenario_of
from torch import distributed
from torch._C._profiler import _ExtraFields_Allocation
from torch.autograd.profiler import profile, record_function
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Replicate, Shard
from torch.distributed.tensor import parallel as styles
from torch.multiprocessing.spawn import spawn

# isort: split
import measure

Json = dict[str, Any]
RANKS = 2
MARK = "mark"
# The first step makes AdamW's state, and DistributedDataParallel rebuilds its buckets in the second.
WARM_UP_STEPS, STEPS = 2, 4
ATTEMPTS = 10

WIDTHS = {"hidden_size": 256, "intermediate_size": 1024, "num_attention_heads": 4, "num_key_value_heads": 2}
SIZES = [
    # Mostly activations, then mostly weights.
    (1152, WIDTHS | {"num_hidden_layers": 4, "vocab_size": 2000, "tie_word_embeddings": True}),
    (96, WIDTHS | {"num_hidden_layers": 8, "vocab_size": 4000, "tie_word_embeddings": False}),
]
LAYOUTS: dict[str, Json] = {
    "one process": {},
    "DistributedDataParallel": {"data_parallel": RANKS},
    "fully_shard": {"data_parallel": RANKS, "zero_stage": 3},
    "transformers' tensor-parallel plan": {"tensor_parallel": RANKS},
    "parallelize_module": {"tensor_parallel": RANKS, "sequence_parallel": True},
}
# Most CPUs emulate bf16 products, slowly and with temporaries that a GPU does not have.
COMMON = {"model": "llama-3.2-1b", "precision": "fp32"}
CASES: list[tuple[str, Json]] = [
    (layout, {"scenario": COMMON | {"sequence_length": length, "policy": policy} | keys, "changes": size})
    for length, size in SIZES
    for layout, keys in LAYOUTS.items()
    for policy in ("none", "full")
]


def split_by_sequence(model: Any) -> None:
    """transformers has no sequence parallelism, so this is the layout of PyTorch's tensor-parallel tutorial."""
    mesh, tokens, whole = init_device_mesh("cpu", (RANKS,)), Shard(1), Replicate()
    plan: dict[str, styles.ParallelStyle] = {
        "model.embed_tokens": styles.RowwiseParallel(input_layouts=whole, output_layouts=tokens),
        "model.layers.*.*_layernorm": styles.SequenceParallel(),
        "model.layers.*.self_attn": styles.PrepareModuleInput(
            input_kwarg_layouts={"hidden_states": tokens}, desired_input_kwarg_layouts={"hidden_states": whole}
        ),
        "model.layers.*.self_attn.[qkv]_proj": styles.ColwiseParallel(),
        "model.layers.*.self_attn.o_proj": styles.RowwiseParallel(output_layouts=tokens),
        "model.layers.*.mlp": styles.PrepareModuleInput(input_layouts=tokens, desired_input_layouts=whole),
        "model.layers.*.mlp.gate_proj": styles.ColwiseParallel(),
        "model.layers.*.mlp.up_proj": styles.ColwiseParallel(),
        "model.layers.*.mlp.down_proj": styles.RowwiseParallel(output_layouts=tokens),
        "model.norm": styles.SequenceParallel(use_local_output=True),
        "lm_head": styles.ColwiseParallel(input_layouts=tokens, output_layouts=whole),
    }
    styles.parallelize_module(model, mesh, plan)


def laid_out(model: Any, layout: str) -> Any:
    """The module to call."""
    match layout:
        case "DistributedDataParallel":
            return torch.nn.parallel.DistributedDataParallel(model)
        case "fully_shard":
            mesh = init_device_mesh("cpu", (RANKS,))
            for module in (*measure.decoder_layers(model), model):
                fully_shard(module, mesh=mesh)
        case "transformers' tensor-parallel plan":
            # from_pretrained shards the head before it ties it.
            model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach())
            config, _, meshes = model.prepare_distribute_model({"tp_size": RANKS})
            model.maybe_distribute_model(model, config, meshes)
            model.tie_weights()
        case "parallelize_module":
            split_by_sequence(model)
            model.tie_weights()
    return model


def mark() -> None:
    with record_function(MARK):
        pass


def train(scenario: measure.Scenario, layout: str) -> None:
    model = measure.apply_policy(measure.build_model(scenario, "cpu"), scenario)
    runner = laid_out(model, layout)
    tokens = measure.random_tokens(model, scenario)
    # Left to itself, the model would take the number of positions from its share of the sequence.
    positions = {"position_ids": torch.arange(tokens.shape[1])[None]} if layout == "parallelize_module" else {}
    # The fused kernel takes sharded and whole tensors, but not in one call.
    groups = collections.defaultdict(list)
    for weight in model.parameters():
        groups[type(weight)].append(weight)
    optimizer = torch.optim.AdamW([{"params": group} for group in groups.values()], lr=0.0, fused=True)
    for _ in range(STEPS):
        mark()
        loss = runner(input_ids=tokens, labels=tokens, use_cache=False, **positions).loss
        mark()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        del loss
        gc.collect()
        mark()
    # PyTorch's caches can keep a sharded model alive, and a block that is never released is not counted.
    for weight in model.parameters():
        (weight.to_local() if isinstance(weight, DTensor) else weight).untyped_storage().resize_(0)


@dataclasses.dataclass
class Block:
    size: int
    scopes: tuple[str, ...]  # the profiler's ranges around the allocation, outermost first
    made: int
    freed: int | None = None

    def within(self, *prefixes: str) -> bool:
        return any(scope.startswith(prefixes) for scope in self.scopes)


def total(blocks: Iterable[Block]) -> int:
    return sum(block.size for block in blocks)


def flattened(events: Iterable[Any], scopes: tuple[str, ...] = ()) -> Iterator[tuple[Any, tuple[str, ...]]]:
    for event in events:
        yield event, scopes
        yield from flattened(event.children, (*scopes, event.name))


def timeline(events: Iterable[Any]) -> tuple[list[Block], list[int]]:
    """Every allocation, and the times of the marks: three for each step."""
    blocks, marks, by_address = [], [], {}
    for event, scopes in sorted(flattened(events), key=lambda pair: pair[0].start_time_ns):
        if event.name == MARK:
            marks.append(event.start_time_ns)
        elif isinstance(change := event.extra_fields, _ExtraFields_Allocation):
            if change.alloc_size > 0:
                by_address[change.ptr] = Block(change.alloc_size, scopes, event.start_time_ns)
                blocks.append(by_address[change.ptr])
            elif change.ptr in by_address:
                by_address.pop(change.ptr).freed = event.start_time_ns
    # Inside a collective, gloo copies whole tensors; that is its own way of working and no part of the layout.
    return [block for block in blocks if not block.within("c10d::", "gloo:")], marks


def alive(blocks: list[Block], time: int) -> list[Block]:
    return [block for block in blocks if block.freed and block.made <= time < block.freed]


def observe(scenario: measure.Scenario, layout: str) -> tuple[list[Block], list[Block]] | None:
    """What a step's forward pass leaves, and what is alive at its peak.

    The profiler misses a release when one of gloo's threads is the last to let go of a tensor. Steps in which that
    happened are passed over, and the result is None if it happened in all of them.
    """
    with profile(profile_memory=True, use_kineto=True) as profiler:
        train(scenario, layout)
        gc.collect()
    assert profiler.kineto_results
    blocks, marks = timeline(profiler.kineto_results.experimental_event_tree())
    for step in range(WARM_UP_STEPS, STEPS):
        begin, forward_end, end = marks[3 * step : 3 * step + 3]
        made = [block for block in blocks if begin < block.made < end]
        if all(block.freed for block in made):
            peak = max((alive(made, block.made) for block in made), key=total)
            resident = [dataclasses.replace(block, scopes=("resident",)) for block in alive(blocks, begin)]
            return alive(made, forward_end), resident + peak
    return None


def list_blocks(title: str, blocks: list[Block]) -> None:
    def origin(block: Block) -> str:
        scopes = [scope.removeprefix("autograd::engine::evaluate_function: ") for scope in block.scopes]
        return " > ".join(dict.fromkeys(scopes[:3]))

    print(f"{title}: {total(blocks):,} bytes", file=sys.stderr)
    for (size, name), count in sorted(collections.Counter((b.size, origin(b)) for b in blocks).items(), reverse=True):
        print(f"  {count:3} x {size:>10,}  {name}", file=sys.stderr)


def observed_on_rank_0(scenario: measure.Scenario, layout: str) -> tuple[list[Block], list[Block]]:
    for _ in range(ATTEMPTS):
        results = [observe(scenario, layout)]
        distributed.broadcast_object_list(results)
        if results[0]:
            return results[0]
    raise RuntimeError(f"the profiler missed a release in every step of {ATTEMPTS} runs; try on an idle machine")


def work(rank: int, store: str, arguments: argparse.Namespace) -> None:
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=RANKS)
    for number in arguments.only or range(len(CASES)):
        layout, case = CASES[number]
        on_one_device = {key: value for key, value in case["scenario"].items() if key not in LAYOUTS[layout]}
        made, peak = observed_on_rank_0(scenario_of(case | {"scenario": on_one_device}, arguments.configs), layout)
        if rank:
            continue
        held = [block for block in made if not block.within("FSDP::")]  # Gathered weights are not activations.
        figures = {"held_bytes": total(held), "peak_bytes": total(peak)}
        source = f"CPU, gloo, {layout}, torch {torch.__version__}, transformers {transformers.__version__}"
        print(f"case {number}: {layout}, {json.dumps(on_one_device)}: {json.dumps(figures)}", file=sys.stderr)
        if arguments.blocks:
            list_blocks("made by the forward pass and alive at its end", made)
            list_blocks("alive at the peak", peak)
        with arguments.output.open("a") as output:
            print(json.dumps(case | {"measured": figures, "source": source}), file=output)
    distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, required=True, help="the file to write, a line per case")
    parser.add_argument("--configs", type=Path, metavar="DIR", help="read NAME.json here, not from recompute-tax")
    parser.add_argument("--only", type=int, nargs="+", choices=range(len(CASES)), metavar="N", help="case numbers")
    parser.add_argument("--blocks", action="store_true", help="list what is alive after the forward and at the peak")
    arguments = parser.parse_args()
    arguments.output.write_text("")
    with tempfile.TemporaryDirectory() as folder:
        spawn(work, (Path(folder, "store").as_uri(), arguments), nprocs=RANKS)


if __name__ == "__main__":
    main()
