"""The audit record of a run and its baseline."""

import datetime

import psutil
import torch
import transformers

from .arguments import progress
from .config import as_built
from .documents import field_of, folded, split_document
from .gpus import read_gpu, real_gpu
from .models import Tensors, build_model
from .refusals import Refusal, failures_explained, shown
from .runs import Figures, held_bytes, if_it_fits, run_scenario
from .scenario import Scenario, read_scenario
from .schema import KEYS, Json
from .values import is_number


def describe(scenario: Scenario, device: str) -> str:
    if scenario.mode == "prefill":
        setting = f"prefill in chunks of {scenario.chunk_tokens:,}" if scenario.chunk_tokens else "prefill"
    else:
        layers = {name: scenario.policies.count(name) for name in scenario.policies}
        runs = ", ".join(f"{name} on {count} of {len(scenario.policies)} layers" for name, count in layers.items())
        setting = f"policy {runs}, {scenario.loss} loss"
    return (
        f"{scenario.config.model_type} of width {scenario.config.hidden_size:,} with random weights, "
        f"{scenario.micro_batch} x {scenario.sequence_length:,} tokens, {scenario.precision}, "
        f"{scenario.attention} attention, {setting}; run on {device}"
    )


def baseline_bytes(baseline: Scenario, tensors: Tensors) -> Json:
    if baseline.mode == "training":
        return {"baseline_held_bytes": held_bytes(build_model(baseline, tensors), baseline)}
    figures = run_scenario(baseline, tensors)
    return {"baseline_held_bytes": figures.held_bytes, "baseline_peak_bytes": figures.peak_bytes}


def refuse_if_beyond_host_memory(scenario: Scenario) -> None:
    """The operating system would end the process without a word."""
    needed = max(run_scenario(run, "fake").peak_bytes for run in (scenario, scenario.baseline()))
    if needed > (free := psutil.virtual_memory().available):
        raise Refusal(f"real tensors need {needed / 1e9:.1f} GB and {free / 1e9:.1f} GB is free. Pass --tensors fake.")


def run_both(scenario: Scenario, tensors: Tensors) -> tuple[Figures, Json, Tensors]:
    """The scenario's figures, the baseline's bytes, and the tensors that the baseline ran on."""
    if tensors == "cpu":
        refuse_if_beyond_host_memory(scenario)
    progress(f"running the scenario on {tensors} tensors")
    figures = if_it_fits(lambda: run_scenario(scenario, tensors))
    if figures is None:
        raise Refusal("the scenario does not fit this GPU. `recompute-tax plan` finds one that does, if any does.")
    progress(f"held {figures.held_bytes / 1e9:.4g} GB, peak {figures.peak_bytes / 1e9:.4g} GB; running the baseline")
    baseline = if_it_fits(lambda: baseline_bytes(scenario.baseline(), tensors))
    if baseline is not None:
        return figures, baseline, tensors
    progress("the baseline does not fit this GPU; tracing it on fake tensors")
    return figures, baseline_bytes(scenario.baseline(), "fake"), "fake"


def without_checkpoint(given: Json) -> Json:
    """The scenario with no towers, and with no quantisation that only comes from its checkpoint."""
    model = given.get("model")
    if not isinstance(model, dict) or as_built(model) == model:
        return given
    progress("the language model is built alone and unquantised, and the record says so")
    own_types = ("unquantised", model.get("checkpoint_weight_type"))
    kept = {key: value for key, value in given.items() if not (key == "weight_dtype" and value in own_types)}
    return kept | {"model": as_built(model)}


def audit_record(document: Json, tensors: Tensors, max_tax: float | None = None, population: str | None = None) -> Json:
    """Run a record's scenario, or a bare one, and return the record of that run; raises Refusal."""
    record, given = split_document(document)
    given = without_checkpoint(given)
    scenario = read_scenario(given)
    limit = field_of(record, "max_allowed_flop_tax_percent") if max_tax is None else max_tax
    if limit is None:
        raise Refusal("the input has no max_allowed_flop_tax_percent. Pass the limit with --max-tax PERCENT.")
    if not is_number(limit) or limit < 0:
        raise Refusal(f"the FLOP tax limit must be a number, 0 or more, not {shown(limit)}.")

    written = given | {"attention_flops": "dense"}
    stated = KEYS["gpu"]["default"] if given.get("gpu") is None else given["gpu"]
    gpu: Json = {"name": stated} | read_gpu(stated)
    if tensors == "cuda":
        gpu = written["gpu"] = real_gpu(gpu)
    vram = round(gpu["vram_gib"] * 2**30 / 1e9, 6)
    if written.get("gpu") is None and is_number(claimed := field_of(record, "total_vram_gb")) and claimed > 0:
        vram = claimed

    with failures_explained("PyTorch could not run this scenario"):
        figures, baseline, baseline_tensors = run_both(scenario, tensors)
    if scenario.mode == "prefill":
        saved = baseline["baseline_peak_bytes"] - figures.peak_bytes
    else:
        saved = baseline["baseline_held_bytes"] - figures.held_bytes

    basis, baseline_basis = ("traced" if kind == "fake" else "measured" for kind in (tensors, baseline_tensors))
    device = {"cuda": gpu["name"], "cpu": "CPU", "fake": "fake tensors"}[tensors]
    work = {
        "forward_flops_tflops": figures.forward_flops / 1e12,
        "recompute_flops_tflops": figures.recompute_flops / 1e12,
    }
    observed: Json = {"held_bytes": figures.held_bytes, "peak_bytes": figures.peak_bytes}
    if figures.step_time_ms is not None:
        observed["step_time_ms"] = figures.step_time_ms
    sources = dict.fromkeys([*work, *observed], basis)
    sources |= dict.fromkeys([*baseline, "activation_memory_saved_gb"], baseline_basis)
    versions = {"torch": str(torch.__version__), "transformers": transformers.__version__}
    fresh = {
        "population": population if population and population.strip() else describe(scenario, device),
        "observedAt": datetime.date.today().isoformat(),
        **work,
        "max_allowed_flop_tax_percent": limit,
        "activation_memory_saved_gb": max(saved, 0) / 1e9,
        **({"activation_memory_delta_gb": saved / 1e9} if saved < 0 else {}),
        "total_vram_gb": vram,
        "basis": basis,
        "scenario": written,
        "measurement": {"device": device, **versions, **observed, **baseline, "sources": sources},
    }
    replaced = {folded(key) for key in (*fresh, "activation_memory_delta_gb")}
    return fresh | {key: value for key, value in record.items() if folded(key) not in replaced}
