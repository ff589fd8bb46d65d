#!/usr/bin/env python3
"""Times `tilebound.nn`, forward and backward, beside PyTorch's functions; and the cost of a call.

benchmarks/frameworks.py --device cuda --compile
"""

import argparse
import functools
import os
from collections.abc import Callable
from typing import Any

import jax
import torch
from comparison import timing
from torch.nn import functional

import tilebound as tb
from tilebound import nn

THEIRS: dict[str, Callable[..., torch.Tensor]] = {
    "layernorm": lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
    "rmsnorm": lambda x, w: functional.rms_norm(x, w.shape, w, 1e-6),
    "cross_entropy": lambda x, targets: functional.cross_entropy(x, targets),
}
SHAPES = {
    "cuda": {"norm": [(32768, 4096), (65536, 768)], "cross_entropy": [(8192, 50257)]},
    "cpu": {"norm": [(4096, 768)], "cross_entropy": [(256, 50257)]},
}


def make_step(
    function: Callable[..., torch.Tensor], args: list[torch.Tensor], gradient: torch.Tensor
) -> Callable[[], tuple[torch.Tensor, ...]]:
    leaves = [value for value in args if value.requires_grad]
    return lambda: torch.autograd.grad(function(*args), leaves, gradient)


def time_step(name: str, shape: tuple[int, int], device: str, compiles: bool) -> dict[str, float]:
    dtype = torch.bfloat16 if device == "cuda" else torch.float32

    def leaf(*shape: int) -> torch.Tensor:
        return torch.randn(shape, dtype=dtype, device=device, requires_grad=True)

    if name == "cross_entropy":
        args = [leaf(*shape), torch.randint(shape[1], shape[:1], device=device)]
    else:
        args = [leaf(*shape), *(leaf(shape[1]) for _ in range(1 + (name == "layernorm")))]
    functions = {"tilebound": getattr(nn, name), "PyTorch": THEIRS[name]}
    if compiles:
        functions["torch.compile"] = torch.compile(THEIRS[name], dynamic=False)
    gradient = torch.randn_like(THEIRS[name](*args))
    steps = {who: make_step(function, args, gradient) for who, function in functions.items()}
    for step in steps.values():
        for found, wanted in zip(step(), steps["PyTorch"](), strict=True):
            assert (found - wanted).abs().max() <= 0.03 * wanted.abs().max()
    clock = timing.gpu_clock if device == "cuda" else timing.settled_host_clock
    return timing.take_turns(steps, clock, calls=10, rounds=5)


def time_calls(device: str) -> dict[str, float]:
    x, y, out = torch.ones(3, 64, device=device)
    op = tb.torch_op(tb.kernels.add)
    custom: Any = torch.library.custom_op(
        "benchmark::add",
        lambda x, y, out: tb.kernels.add(x, y, out),
        mutates_args=["out"],
        schema="(Tensor x, Tensor y, Tensor(a!) out) -> ()",
    )
    calls = {
        "the kernel": lambda: tb.kernels.add(x, y, out),
        "torch_op": lambda: op(x, y, out),
        "custom_op around the kernel": lambda: custom(x, y, out),
        "torch.add": lambda: torch.add(x, y, out=out),
    }
    return timing.take_turns(calls, timing.host_clock, calls=2000, rounds=5)


def time_jax_calls(device: str) -> dict[str, float]:
    """Of 100 in a chain, in one program."""
    x = jax.device_put(jax.numpy.ones(64), jax.devices(device)[0])

    def chain(add: Callable[..., Any]) -> Callable[[], object]:
        program = jax.jit(lambda x: functools.reduce(add, [x] * 101))
        return lambda: program(x).block_until_ready()

    calls = {"jax_call": chain(tb.jax_call(tb.kernels.add, x))}
    seconds = timing.take_turns(calls, timing.host_clock, calls=20, rounds=5)
    return {name: time / 100 for name, time in seconds.items()}


def show(title: str, seconds: dict[str, float]) -> None:
    figures = ", ".join(f"{who} {us:.1f}" for who, us in timing.in_microseconds(seconds).items())
    print(f"{title}, in microseconds: {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=list(SHAPES), default="cuda")
    parser.add_argument("--compile", action="store_true", help="time torch.compile too")
    arguments = parser.parse_args()
    show("a call", time_calls(arguments.device))
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    show("a call under jax.jit", time_jax_calls(arguments.device))
    for name in THEIRS:
        for shape in SHAPES[arguments.device]["norm" if name.endswith("norm") else name]:
            show(f"{name} {shape}", time_step(name, shape, arguments.device, arguments.compile))


if __name__ == "__main__":
    main()
