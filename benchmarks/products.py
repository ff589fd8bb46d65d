#!/usr/bin/env python3
"""Runs the library's matrix products on a Hopper GPU beside cuBLAS, cuDNN and the compilers.

Every result is checked first. The contenders then take turns, and medians are compared.

    benchmarks/products.py
    benchmarks/products.py --only attention safety
"""

import argparse
import itertools
import os
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

import torch
from comparison import library_products, throughput, timing, triton_products
from comparison.library_products import random
from comparison.throughput import OURS
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import tilebound as tb

CALLS = 10
DRAWN_SHAPES = 20
SHAPES = [
    (4096, 4096, 4096),
    (4000, 4008, 4040),
    (4097, 4095, 4093),
    (8192, 50304, 768),
    (8192, 50257, 768),
]
NEIGHBOURS = [
    (4160, 4160, 4160),
    (4104, 4104, 4104),
    (4200, 4360, 4040),
    (2056, 4008, 4040),
    (3999, 4001, 4003),
    (4095, 4097, 4093),
    (4099, 4093, 4091),
    (4099, 4101, 4097),
    (4093, 4111, 4091),
    (4301, 4095, 4093),
    (8191, 50261, 769),
]
TILES = [
    (256, 256, 64),
    (256, 128, 64),
    (128, 256, 32),
    (128, 128, 64),
    (128, 64, 32),
    (96, 96, 48),
    (64, 128, 64),
    (64, 64, 64),
    (64, 64, 32),
    (32, 256, 64),
    (32, 32, 32),
    (16, 16, 16),
]
# Queries and keys, by the width of a head.
ATTENTION_TILES = {
    128: [(128, 128), (64, 128), (256, 128), (128, 64), (64, 64), (32, 32)],
    64: [(128, 128), (128, 64)],
    256: [(128, 64)],
}
VARIATIONS = Path(__file__).with_name("variations.tb")
RAGGED = "ragged_product"


def race(
    runs: dict[str, timing.Run], out: Tensor, expected: Tensor, rounds: int
) -> dict[str, float]:
    for name, run in runs.items():
        throughput.check(name, run, out, expected)
    return timing.take_turns(runs, timing.gpu_clock, CALLS, rounds)


def report(title: str, operations: float, seconds: dict[str, float]) -> None:
    best_peer = min(time for name, time in seconds.items() if name != OURS)
    figures = "  ".join(f"{name} {operations / time / 1e12:.0f}" for name, time in seconds.items())
    print(
        f"{title}: {best_peer / seconds[OURS]:.3f} of the best peer; TFLOP/s: {figures}", flush=True
    )


def race_matmul(title: str, ours: "partial[object]", rounds: int, **others: timing.Run) -> None:
    a, b, out = ours.args
    (m, k), n = a.shape, b.shape[1]
    torch.compiler.reset()
    runs: dict[str, timing.Run] = {
        OURS: ours,
        "cuBLAS": partial(torch.matmul, a, b, out=out),
        "compile": partial(torch.compile(lambda a, b: a @ b, dynamic=False), a, b),
        **others,
    }
    seconds = race(runs, out, a.float() @ b.float(), rounds)
    report(f"matmul {m}x{n}x{k}, {title}", 2 * m * n * k, seconds)


def matmul(rounds: int) -> None:
    for m, n, k in SHAPES:
        tensors = [random(m, k), random(k, n), random(m, n)]
        prepared = tb.kernels.matmul.prepare(*tensors)
        race_matmul(
            f"{prepared.constants}, {prepared.hints}, workspace {prepared.workspace_bytes}",
            partial(tb.kernels.matmul, *tensors),
            rounds,
            Triton=throughput.fastest(triton_products.MATMULS, tensors),
        )


def neighbours(rounds: int) -> None:
    """Naming the default tile keeps what the tuner found for `SHAPES` out of it."""
    for m, n, k in NEIGHBOURS:
        ours = partial(tb.kernels.matmul, random(m, k), random(k, n), random(m, n), BM=128, BN=256)
        race_matmul("untuned", ours, rounds)


def drawn_shapes(rounds: int) -> None:
    """Sizes from 900 to 5400, as odd multiples of a unit, which sets the alignment of the rows."""
    draw = Random(0).random
    for unit in 8, 16, 32, 64:
        ratios = []
        for _ in range(DRAWN_SHAPES):
            m, n, k = ((int(900 * 6 ** draw()) // unit | 1) * unit for _ in range(3))
            a, b, out = random(m, k), random(k, n), random(m, n)
            ours = partial(tb.kernels.matmul, a, b, out, BM=128, BN=256)
            throughput.check(OURS, ours, out, a.float() @ b.float())
            runs: dict[str, timing.Run] = {
                OURS: ours,
                "cuBLAS": partial(torch.matmul, a, b, out=out),
            }
            seconds = library_products.time_replays(runs, rounds)
            ratios.append((seconds["cuBLAS"] / seconds[OURS], f"{m}x{n}x{k}"))
        mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
        ends = " to ".join(f"{ratio:.2f} ({shape})" for ratio, shape in (min(ratios), max(ratios)))
        print(f"odd multiples of {unit}: {mean:.3f} of cuBLAS, from {ends}", flush=True)


def variations(rounds: int) -> None:
    for m, n, k in SHAPES[0], SHAPES[2]:
        vary(m, n, k, rounds)


def vary(m: int, n: int, k: int, rounds: int) -> None:
    a, b, out, bias = random(m, k), random(k, n), random(m, n), random(n)
    product = a.float() @ b.float()
    run = partial(tb.load(VARIATIONS).product, bias=bias, c=out)
    cases: dict[str, tuple[timing.Run, Tensor]] = {
        "cuBLAS": (partial(torch.matmul, a, b, out=out), product),
        "plain": (partial(run, a, b), product),
        "a transposed": (partial(run, a.T.contiguous().T, b), product),
        "b transposed": (partial(run, a, b.T.contiguous().T), product),
    }
    for number, activation in enumerate([functional.relu, functional.gelu, functional.silu], 1):
        cases[activation.__name__] = partial(run, a, b, epilogue=number), activation(product + bias)
    rest = random(m, n)
    combine = partial(tb.load(VARIATIONS).combined, a, b, rest, out)
    cases["mask"] = partial(combine, is_masked=True), product.tril()
    cases["residual"] = combine, product + rest
    cases["cuBLAS, residual"] = partial(torch.addmm, rest, a, b, out=out), product + rest
    fused = partial(torch._addmm_activation, bias, a, b, use_gelu=True)
    cases["cuBLAS, gelu"] = fused, functional.gelu(product + bias)
    for tile in TILES:
        constants = dict(zip(["BM", "BN", "BK"], tile, strict=True))
        cases[f"tile {tile}"] = partial(run, a, b, **constants), product
    # A ragged grid is not made of whole clusters.
    for size, columns in [(2, 256), (4, 256), (2, 128)] if m % 512 == 0 else []:
        name = f"clusters of {size}, {columns} columns"
        cases[name] = partial(run, a, b, cluster=size, BN=columns), product
    for name, (case, expected) in cases.items():
        throughput.check(name, case, out, expected)
    runs = {name: case for name, (case, _) in cases.items()}
    for name, time in timing.take_turns(runs, timing.gpu_clock, CALLS, rounds).items():
        print(f"{m}x{n}x{k}, {name}: {2 * m * n * k / time / 1e12:.0f} TFLOP/s", flush=True)


def attend(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    with sdpa_kernel(backend):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def attention(rounds: int) -> None:
    for tokens in 4096, 4001:
        q, k, v, out = random(4, 4, 32, tokens, 128)
        prepared = tb.kernels.attention.prepare(q, k, v, out, causal=True)
        runs: dict[str, timing.Run] = {
            OURS: partial(tb.kernels.attention, q, k, v, out, causal=True),
            "cuDNN": partial(attend, SDPBackend.CUDNN_ATTENTION, q, k, v),
            "FlashAttention-2": partial(attend, SDPBackend.FLASH_ATTENTION, q, k, v),
            "Triton": throughput.fastest(triton_products.ATTENTIONS, [q, k, v, out]),
        }
        expected = attend(SDPBackend.EFFICIENT_ATTENTION, q.float(), k.float(), v.float())
        title = f"causal attention 4x32x{tokens}x128, {prepared.constants}"
        plain = partial(tb.load(VARIATIONS).plain_attention, q, k, v, out, 128**-0.5)
        seconds = race({**runs, "plain": plain}, out, expected, rounds)
        operations, plain_seconds = 2 * out.numel() * tokens, seconds.pop("plain")
        report(title, operations, seconds)
        report("  written plainly", operations, {OURS: plain_seconds, "cuDNN": seconds["cuDNN"]})


def attention_tiles(rounds: int) -> None:
    """Each runs beside cuDNN alone, as a slow neighbour would let the card cool."""
    for width, tiles in ATTENTION_TILES.items():
        q, k, v, out = random(4, 4, 4096 // width, 4096, width)
        forms = {
            "library": partial(tb.kernels.attention, q, k, v, out, causal=True),
            "plain": partial(tb.load(VARIATIONS).plain_attention, q, k, v, out, width**-0.5),
        }
        peer = partial(attend, SDPBackend.CUDNN_ATTENTION, q, k, v)
        expected = attend(SDPBackend.EFFICIENT_ATTENTION, q.float(), k.float(), v.float())
        for (name, form), (rows, keys) in itertools.product(forms.items(), tiles):
            ours = partial(form, BM=rows, BN=keys)
            seconds = race({OURS: ours, "cuDNN": peer}, out, expected, rounds)
            report(f"{name}, heads of {width}, {rows}x{keys}", 2 * out.numel() * 4096, seconds)


def safety(rounds: int) -> None:
    """The same source and tensors, but `runtime.ragged` names one of the two kernels."""
    a, b, out = random(3, 4096, 4096)
    tensors = a, b, random(4096), out
    source = VARIATIONS.read_text()
    kernels = {
        "proven": tb.compile(source).product,
        "ragged": getattr(tb.compile(source.replace("def product", f"def {RAGGED}")), RAGGED),
    }
    for name, kernel in kernels.items():
        if ("clips the edges" in str(kernel.explain_for("cuda:sm_90a", *tensors))) != (
            name == "ragged"
        ):
            raise RuntimeError(f"the {name} kernel has the other variant")
    runs: dict[str, timing.Run] = {name: partial(each, *tensors) for name, each in kernels.items()}
    seconds = race(runs, out, a.float() @ b.float(), 8 * rounds)
    print(f"the ragged variant's time over the proven: {seconds['ragged'] / seconds['proven']:.3f}")


def first_compile(_rounds: int) -> None:
    """The first launch with dtypes that nothing else here uses, once both compilers are loaded.

    At these sizes the tiles stay as they are written.
    """
    warm = random(3, 1024, 1024)
    tb.kernels.matmul(*warm, BM=128, BN=64)
    triton_products.matmul(64, 2, *warm)
    half, brain = torch.float16, torch.bfloat16
    for size, columns in (2048, 256), (1280, 128), (2045, 256):
        a, b, out = random(3, size, size)
        samples: dict[str, list[float]] = {OURS: [], "Triton": []}
        for operand, result in (half, half), (half, brain), (brain, half):
            tensors = a.to(operand), b.to(operand), out.to(result)
            ours = partial(tb.kernels.matmul, *tensors, BM=128, BN=columns)
            samples[OURS].append(timing.host_clock(ours, 1))
            theirs = partial(triton_products.matmul, columns, 3, *tensors)
            samples["Triton"].append(timing.host_clock(theirs, 1))
        figures = "  ".join(
            f"{name} {statistics.median(times) * 1e3:.0f}" for name, times in samples.items()
        )
        print(f"first compile of 128x{columns}x64 for size {size}, in milliseconds: {figures}")


MEASUREMENTS: dict[str, Callable[[int], None]] = {
    "matmul": matmul,
    "neighbours": neighbours,
    "drawn": drawn_shapes,
    "variations": variations,
    "attention": attention,
    "tiles": attention_tiles,
    "library": library_products.measure,
    "safety": safety,
    "compile": first_compile,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=MEASUREMENTS, default=list(MEASUREMENTS))
    parser.add_argument("--rounds", type=int, default=12, help="turns of each contender")
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}", flush=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TILEBOUND_CACHE_DIR=cache, TRITON_CACHE_DIR=cache, CUDA_CACHE_DISABLE="1")
        os.environ["TILEBOUND_RUNTIME_RAGGED"] = RAGGED
        for name in arguments.only:
            MEASUREMENTS[name](arguments.rounds)


if __name__ == "__main__":
    main()
