#!/usr/bin/env python3
"""Runs the library's matrix products on a Hopper GPU beside cuBLAS, cuDNN and the compilers.

Every result is checked first. The contenders then take turns, and medians are compared.

    benchmarks/products.py
    benchmarks/products.py --only attention safety
"""

import argparse
import os
import statistics
import tempfile
from collections.abc import Callable
from functools import partial

import torch
from comparison import throughput, timing, triton_products
from comparison.throughput import OURS
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

import tilebound as tb

CALLS = 10
SHAPES = [
    (4096, 4096, 4096),
    (4000, 4008, 4040),
    (4097, 4095, 4093),
    (8192, 50304, 768),
    (8192, 50257, 768),
]


def random(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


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


def matmul(rounds: int) -> None:
    for m, n, k in SHAPES:
        a, b, out = random(m, k), random(k, n), random(m, n)
        prepared = tb.kernels.matmul.prepare(a, b, out)
        torch.compiler.reset()
        runs: dict[str, timing.Run] = {
            OURS: partial(tb.kernels.matmul, a, b, out),
            "cuBLAS": partial(torch.matmul, a, b, out=out),
            "compile": partial(torch.compile(lambda a, b: a @ b, dynamic=False), a, b),
            "Triton": throughput.fastest(triton_products.MATMULS, [a, b, out]),
        }
        title = f"matmul {m}x{n}x{k}, {prepared.constants}, workspace {prepared.workspace_bytes}"
        report(title, 2 * m * n * k, race(runs, out, a.float() @ b.float(), rounds))


def attend(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    with sdpa_kernel(backend):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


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
        report(title, 2 * out.numel() * tokens, race(runs, out, expected, rounds))


def w4a16(rounds: int) -> None:
    """Each contender goes through copies of its weights, which together overflow the cache."""
    m, n, k, group, copies = 16, 8192, 8192, 128, 8
    a, out, scales = random(m, k), random(m, n), random(n, k // group)
    storage = torch.randint(256, (n, k // 2), dtype=torch.uint8, device="cuda")
    codes = torch.stack([storage & 15, storage >> 4], -1).view(n, k)
    weights = (codes.float() - 8) * scales.float().repeat_interleave(group, 1)
    theirs = torch._convert_weight_to_int4pack(storage << 4 | storage >> 4, 8)
    scales_and_zeros = torch.stack([scales.T, torch.zeros_like(scales.T)], -1).contiguous()
    ours = [tb.packed(storage.clone(), "u4", (n, k)) for _ in range(copies)]
    prepared = tb.kernels.w4a16_matmul.prepare(a, ours[0], scales, out)
    launches: dict[str, list[timing.Run]] = {
        OURS: [partial(tb.kernels.w4a16_matmul, a, each, scales, out) for each in ours],
        "cuBLAS bf16": [partial(torch.matmul, a, weights.bfloat16().T, out=out) for _ in ours],
        "PyTorch int4": [
            partial(torch._weight_int4pack_mm, a, theirs.clone(), group, scales_and_zeros)
            for _ in ours
        ],
    }
    replays: dict[str, timing.Run] = {}
    for name, runs in launches.items():
        throughput.check(name, runs[0], out, a.float() @ weights.T)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for run in runs:
                run()
        replays[name] = graph.replay
    seconds = timing.take_turns(replays, timing.gpu_clock, CALLS, rounds)
    figures = "  ".join(f"{name} {time / copies * 1e6:.1f}" for name, time in seconds.items())
    print(f"W4A16 {m}x{n}x{k}, {prepared.constants}, in microseconds: {figures}", flush=True)


def safety(rounds: int) -> None:
    """Views that are a little short have the same tiles and trips, and get the ragged variant."""
    a, b, out = random(3, 4096, 4096)
    runs: dict[str, timing.Run] = {}
    for name, size in ("proven", 4096), ("ragged", 4088):
        left, right, part = (tensor[:size, :size] for tensor in (a, b, out))
        runs[name] = partial(tb.kernels.matmul, left, right, part, BM=128, BN=256)
        throughput.check(name, runs[name], part, left.float() @ right.float())
    seconds = timing.take_turns(runs, timing.gpu_clock, CALLS, 4 * rounds)
    print(f"the ragged variant's time over the proven: {seconds['ragged'] / seconds['proven']:.3f}")


def first_compile(_rounds: int) -> None:
    """The first launch of tiles that nothing else here uses, once both compilers are loaded."""
    a, b, out = random(3, 1024, 1024)
    tb.kernels.matmul(a, b, out, BM=64, BN=64)
    triton_products.matmul(64, 2, a, b, out)
    samples: dict[str, list[float]] = {OURS: [], "Triton": []}
    for dtypes in (a.half(), b.half(), out.half()), (a.half(), b.half(), out), (a, b, out.half()):
        ours = partial(tb.kernels.matmul, *dtypes, BM=128, BN=256)
        samples[OURS].append(timing.host_clock(ours, 1))
        samples["Triton"].append(
            timing.host_clock(partial(triton_products.matmul, 256, 3, *dtypes), 1)
        )
    figures = "  ".join(
        f"{name} {statistics.median(times) * 1e3:.0f}" for name, times in samples.items()
    )
    print(f"first compile of 128x256x64, in milliseconds: {figures}")


MEASUREMENTS: dict[str, Callable[[int], None]] = {
    "matmul": matmul,
    "attention": attention,
    "w4a16": w4a16,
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
        for name in arguments.only:
            MEASUREMENTS[name](arguments.rounds)


if __name__ == "__main__":
    main()
