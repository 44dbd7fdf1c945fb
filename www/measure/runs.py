"""One step or one prefill, under the meters."""

import contextlib
import dataclasses
import gc
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import transformers
from torch._subclasses.fake_tensor import FakeTensor
from torch.nn import functional

from .meters import CudaMemory, FakeMemory, FlopCounter, memory_meter, storage_bytes
from .models import HALF_TYPES, Model, Tensors, aten, build_model
from .policies import apply_policy, recomputed
from .recurrence import counting_recurrences, with_recurrent_kernels
from .scenario import Scenario

IGNORED_LABEL = -100


@dataclasses.dataclass(frozen=True)
class Figures:
    held_bytes: int
    peak_bytes: int
    forward_flops: int
    recompute_flops: int
    backward_flops: int
    step_time_ms: float | None = None  # on a GPU only


@contextlib.contextmanager
def as_on_a_gpu(model: Model) -> Iterator[None]:
    """Make a CPU or fake model keep the tensors that it would keep on a GPU."""
    attend = functional.scaled_dot_product_attention

    def dropout(values: torch.Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> torch.Tensor:
        if not training or p == 0:
            return values
        # CUDA's dropout is this operator, whose mask is one byte an element; the CPU's own is as wide as the values.
        return aten.native_dropout(values, p, True)[0]

    def attend_fused(*args: Any, dropout_p: float = 0.0, **options: Any) -> torch.Tensor:
        # CUDA's fused kernels drop scores without storing them, where the CPU would fall back to unfused attention.
        return attend(*args, **options)

    with contextlib.ExitStack() as stack:
        stack.enter_context(with_recurrent_kernels(model))
        if model.device.type == "cpu":
            stack.enter_context(mock.patch.multiple(functional, dropout=dropout))
            stack.enter_context(mock.patch.multiple(functional, scaled_dot_product_attention=attend_fused))
        if isinstance(weight := next(model.parameters()), FakeTensor):
            stack.enter_context(weight.fake_mode)
            # Unable to read fake positions, transformers would assume packed sequences and build a mask for them.
            masks = transformers.masking_utils
            stack.enter_context(mock.patch.object(masks, "find_packed_sequence_indices", return_value=None))
        yield


def random_tokens(model: Model, scenario: Scenario) -> torch.Tensor:
    torch.manual_seed(0)  # Dropout then draws the same masks under every policy, too.
    shape = (scenario.micro_batch, scenario.sequence_length)
    return torch.randint(scenario.config.vocab_size, shape, device=model.device)


def chunked_loss(model: Model, tokens: torch.Tensor, chunk_tokens: int) -> torch.Tensor:
    def summed_loss(states: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        logits = model.get_output_embeddings()(states).float()
        return functional.cross_entropy(logits, labels, ignore_index=IGNORED_LABEL, reduction="sum")

    states = model.base_model(input_ids=tokens, use_cache=False).last_hidden_state
    labels = functional.pad(tokens[:, 1:], (0, 1), value=IGNORED_LABEL)
    chunks = zip(states.flatten(0, 1).split(chunk_tokens), labels.flatten().split(chunk_tokens), strict=True)
    loss: Any = sum(recomputed(summed_loss)(*chunk) for chunk in chunks)
    return loss / max(1, tokens[:, 1:].numel())


def filled_cache(model: Model, tokens: torch.Tensor, scenario: Scenario) -> Any:
    options = {"use_cache": True, "logits_to_keep": 1 if scenario.logits == "last" else 0}
    cache = None
    with torch.no_grad():
        for chunk in tokens.split(scenario.chunk_tokens or scenario.sequence_length, dim=1):
            cache = model(input_ids=chunk, cache=cache, **options).cache
    return cache


def forward(model: Model, scenario: Scenario, tokens: torch.Tensor) -> Any:
    """The loss in training, the cache in prefill."""
    half, _, autocast = scenario.precision.partition("-")
    with torch.autocast(tokens.device.type, HALF_TYPES.get(half), enabled=bool(autocast)):
        if scenario.mode == "prefill":
            return filled_cache(model, tokens, scenario)
        if scenario.loss == "chunked":
            return chunked_loss(model, tokens, scenario.loss_chunk_tokens)
        return model(input_ids=tokens, labels=tokens, use_cache=False).loss


class Step:
    """The last micro-batch of a step in mid-training, or one prompt's prefill."""

    def __init__(self, model: Model, scenario: Scenario) -> None:
        self.model, self.scenario = model, scenario
        self.tokens = random_tokens(model, scenario)
        self.optimizer = None
        if scenario.mode == "prefill":
            return
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        for weight in trained:
            weight.grad = torch.zeros_like(weight)
        if scenario.optimizer != "none":
            fused = scenario.optimizer == "adamw"
            # A rate of zero does the same work and keeps the random weights from diverging.
            self.optimizer = torch.optim.AdamW(trained, lr=0.0, eps=1e-6, fused=fused, foreach=not fused)
            self.optimizer.step()  # AdamW allocates its state on first use.
        self.reset()

    def reset(self) -> None:
        self.model.zero_grad(set_to_none=self.scenario.gradient_accumulation == 1)

    def resident_bytes(self) -> int:
        weights = list(self.model.parameters())
        state = list(self.optimizer.state.values()) if self.optimizer else []
        return storage_bytes([weights, [w.grad for w in weights], list(self.model.buffers()), state, self.tokens])

    def run(self, *meters: Any) -> None:
        with contextlib.ExitStack() as stack:
            for meter in meters:
                stack.enter_context(meter)
                if isinstance(meter, FlopCounter):
                    stack.enter_context(counting_recurrences(self.model, meter.count))
            result = forward(self.model, self.scenario, self.tokens)
            for meter in meters:
                meter.forward_ended()
            if self.scenario.mode == "training":
                result.backward()
            if self.optimizer:
                self.optimizer.step()
        self.reset()

    def milliseconds(self) -> float:
        """The median of up to five steps; a slow step is steady enough to need fewer."""
        seconds: list[float] = []
        while len(seconds) < 5 and sum(seconds) < 1:
            torch.cuda.synchronize()
            start = time.perf_counter()
            self.run()
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
        return round(1000 * statistics.median(seconds), 1)


def measure(model: Model, scenario: Scenario) -> Figures:
    """Run one step of a model as it stands; the scenario's policy is `apply_policy`'s business."""
    with as_on_a_gpu(model):
        step, flops = Step(model, scenario), FlopCounter()
        memory = memory_meter(model, step.resident_bytes())
        if isinstance(memory, FakeMemory):
            step.run(flops, memory)
        else:
            # Any dispatch mode stops autograd from adding gradients in place, so the counter gets a step to itself.
            step.run(flops)
            gc.collect()
            step.run(memory)
        milliseconds = step.milliseconds() if isinstance(memory, CudaMemory) else None
    return Figures(memory.held, memory.peak, flops.forward, flops.recompute, flops.backward, milliseconds)


def held_bytes(model: Model, scenario: Scenario) -> int:
    """Only the forward pass, which can fit where a whole step does not."""
    with as_on_a_gpu(model):
        tokens = random_tokens(model, scenario)
        with memory_meter(model) as memory:
            result = forward(model, scenario, tokens)
            memory.forward_ended()
            del result
    return memory.held


def run_scenario(scenario: Scenario, tensors: Tensors) -> Figures:
    return measure(apply_policy(build_model(scenario, tensors), scenario), scenario)


def empty_gpu() -> None:
    gc.collect()  # A wrapped forward method and its module refer to each other.
    torch.cuda.empty_cache()


def if_it_fits(run: Callable[[], Any]) -> Any:
    """What `run` returns, or None if the GPU runs out of memory. Either way the GPU is empty afterwards."""
    try:
        result = run()
    except torch.OutOfMemoryError:
        result = None
    empty_gpu()
    return result
