"""Bytes a second, for us and for each peer."""

import os
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import tilebound as tb

from . import timing
from .workloads import OPERATIONS, Workload

OURS = "tilebound"


def check(name: str, run: timing.Run, out: Tensor, expected: Tensor) -> None:
    """`run` fills `out`, or returns a tensor of its own."""
    out.fill_(torch.nan)
    returned = run()
    result = returned if isinstance(returned, Tensor) else out
    error = float((result.float() - expected).norm() / expected.norm())
    if not error < (1e-5 if out.dtype == torch.float32 else 1e-2):
        raise RuntimeError(f"{name} is wrong: its relative error is {error}")


def fastest(launchers: list[Callable[..., None]], tensors: list[Tensor]) -> timing.Run:
    runs = [partial(launcher, *tensors) for launcher in launchers]
    return min(runs, key=lambda run: timing.gpu_clock(run, 10))


def contenders(workload: Workload, inputs: list[Tensor], out: Tensor) -> dict[str, timing.Run]:
    torch.compiler.reset()  # After a few shapes of one function, it would stop compiling.
    operation = OPERATIONS[workload.name]
    tensors = [*inputs, out]
    runs: dict[str, timing.Run] = {
        OURS: partial(getattr(tb.kernels, workload.name), *tensors),
        "PyTorch": partial(operation.in_place, *tensors)
        if operation.in_place
        else partial(operation.function, *inputs),
    }
    if out.is_cuda:
        from . import triton_kernels

        runs["compile"] = partial(torch.compile(operation.function, dynamic=False), *inputs)
        runs["Triton"] = fastest(triton_kernels.candidates(workload), tensors)
        return runs

    def into_out(*arguments: Tensor) -> None:
        arguments[-1].copy_(operation.function(*arguments[:-1]))

    # On the host, a fresh output costs a page fault for every page.
    runs["compile"] = partial(torch.compile(into_out, dynamic=False), *tensors)
    if operation.numpy and out.dtype != torch.bfloat16:
        runs["NumPy"] = partial(operation.numpy, *(tensor.numpy() for tensor in tensors))
    return runs


def measure(workload: Workload, device: str, rounds: int) -> dict[str, float]:
    """Each contender's median rate, in the workload's unit."""
    inputs = workload.make_inputs(device)
    widened = [tensor.float() if tensor.is_floating_point() else tensor for tensor in inputs]
    expected = OPERATIONS[workload.name].function(*widened)
    out = torch.empty_like(expected, dtype=workload.dtype)
    runs = contenders(workload, inputs, out)
    for name, run in runs.items():
        check(f"{name} on {workload}", run, out, expected)

    clock, calls = (timing.gpu_clock, 20) if device == "cuda" else (timing.host_clock, 2)
    if device == "cpu" and len(os.sched_getaffinity(0)) == 1:
        clock = timing.one_core_clock
    elif device == "cpu" and workload.name == "matmul":
        clock = timing.settled_host_clock
    seconds = timing.take_turns(runs, clock, calls, rounds)
    return {name: workload.work(out) / time / 1e9 for name, time in seconds.items()}


def describe(workload: Workload, rates: dict[str, float]) -> str:
    best_peer = max(rate for name, rate in rates.items() if name != OURS)
    figures = "  ".join(f"{name} {rate:6.1f}" for name, rate in rates.items())
    ratio = rates[OURS] / best_peer
    return f"{workload!s:32} {ratio:.3f} of the best peer; {workload.unit}: {figures}"
