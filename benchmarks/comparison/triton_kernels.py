"""The Triton peers, each with the configurations that it is tuned over."""

# mypy: ignore-errors
# Triton's kernels are a language of their own, which has no Python types.

from collections.abc import Callable
from functools import partial
from itertools import product

import triton
import triton.language as tl
from torch import Tensor

from .workloads import Workload


@triton.jit
def add_kernel(x, y, out, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.jit
def transpose_kernel(x, out, m, n, BM: tl.constexpr, BN: tl.constexpr):
    i = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    j = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    inside = (i < m) & (j < n)
    tl.store(out + j * m + i, tl.load(x + i * n + j, inside), inside)


@triton.jit
def softmax_kernel(x, out, n, B: tl.constexpr):
    j = tl.arange(0, B)
    at = tl.program_id(0) * n + j
    v = tl.load(x + at, j < n, -float("inf")).to(tl.float32)
    e = tl.exp(v - tl.max(v))
    tl.store(out + at, e / tl.sum(e), j < n)


@triton.jit
def long_softmax_kernel(x, out, n, B: tl.constexpr):
    row = tl.program_id(0) * n
    top = -float("inf")
    total = 0.0
    for start in range(0, n, B):
        j = start + tl.arange(0, B)
        v = tl.load(x + row + j, j < n, -float("inf"), eviction_policy="evict_last").to(tl.float32)
        new_top = tl.maximum(top, tl.max(v))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(v - new_top))
        top = new_top
    for start in range(0, n, B):
        j = start + tl.arange(0, B)
        v = tl.load(x + row + j, j < n, eviction_policy="evict_first").to(tl.float32)
        tl.store(out + row + j, tl.exp(v - top) / total, j < n)


@triton.jit
def rmsnorm_kernel(x, w, out, n, B: tl.constexpr):
    j = tl.arange(0, B)
    at = tl.program_id(0) * n + j
    v = tl.load(x + at, j < n, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(v * v) / n + 1e-6)
    tl.store(out + at, v * scale * tl.load(w + j, j < n).to(tl.float32), j < n)


@triton.jit
def gather_kernel(table, ids, out, n, B: tl.constexpr):
    """Trusts its indices."""
    row = tl.program_id(0)
    j = tl.program_id(1) * B + tl.arange(0, B)
    source = tl.load(ids + row).to(tl.int64)
    tl.store(out + row * n + j, tl.load(table + source * n + j, j < n), j < n)


def add(block: int, warps: int, x: Tensor, y: Tensor, out: Tensor) -> None:
    add_kernel[(triton.cdiv(len(x), block),)](x, y, out, len(x), block, num_warps=warps)


def transpose(tile: tuple[int, int], warps: int, x: Tensor, out: Tensor) -> None:
    grid = tuple(map(triton.cdiv, x.shape, tile))
    transpose_kernel[grid](x, out, *x.shape, *tile, num_warps=warps)


def softmax(block: int, warps: int, x: Tensor, out: Tensor) -> None:
    rows, n = x.shape
    kernel = softmax_kernel if n <= block else long_softmax_kernel
    kernel[(rows,)](x, out, n, block, num_warps=warps)


def rmsnorm(block: int, warps: int, x: Tensor, w: Tensor, out: Tensor) -> None:
    rmsnorm_kernel[(len(x),)](x, w, out, len(w), block, num_warps=warps)


def gather(block: int, warps: int, table: Tensor, ids: Tensor, out: Tensor) -> None:
    n = table.shape[1]
    gather_kernel[(len(ids), triton.cdiv(n, block))](table, ids, out, n, block, num_warps=warps)


def candidates(workload: Workload) -> list[Callable[..., None]]:
    """Each takes the inputs and then the output."""
    row = triton.next_power_of_2(workload.shape[-1])
    launcher, blocks, warps = {
        "add": (add, [1024, 4096], [4, 8]),
        "transpose": (transpose, [(32, 32), (64, 64), (128, 32), (128, 64)], [4, 8]),
        "softmax": (softmax, [row], [4, 8, 16])
        if row <= 16384
        else (softmax, [8192, 16384, row], [16, 32]),
        "rmsnorm": (rmsnorm, [row], [4, 8, 16]),
        "gather": (gather, [1024, 4096], [4, 8, 16]),
    }[workload.name]
    return [partial(launcher, *choice) for choice in product(blocks, warps)]
