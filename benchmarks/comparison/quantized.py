"""The 4-bit kernels on a GPU. Every figure is in microseconds."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

import tilebound as tb

from . import timing

SETS = 8
"""Of weights, which together are far larger than the cache."""

PLAIN = tb.compile("""
@kernel
def linear(a: In[Float, 2], codes: In[u4, 2], scales: In[Float, 2], out: Out[Float, 2],
           group: Const):
    M, K = a.shape
    N = codes.shape[0]
    require(codes.shape[1] == K, out.shape == (M, N), scales.shape == (N, cdiv(K, group)))
    for i, j in grid(range(0, M, 16), range(0, N, 64)):
        acc = zeros((16, 64), f32)
        for k in range(0, K, group):
            steps = (codes[j:j+64, k:k+group] - 8).astype(a.dtype)
            acc += a[i:i+16, k:k+group] @ (steps * scales[j:j+64, k // group][:, None]).T
        out[i:i+16, j:j+64] = acc
""").linear


class Product(NamedTuple):
    m: int = 16
    n: int = 8192
    k: int = 8192
    dtype: str = "u4"
    element: torch.dtype = torch.bfloat16
    group: int = 128
    is_plain: bool = False


PRODUCTS = {
    **{f"M = {m}": Product(m) for m in (1, 8, 32, 64)},
    **{dtype: Product(dtype=dtype) for dtype in ("i4", "f4e2m1")},
    "f16": Product(element=torch.float16),
    **{f"groups of {group}": Product(group=group) for group in (32, 64)},
    "13 x 8100 x 8160": Product(13, 8100, 8160),
    "16 x 14336 x 4096": Product(16, 14336, 4096),
    "a plain kernel": Product(is_plain=True),
}
CONVERSIONS = [(8192, 128), (8192, 32), (8200, 128), (8190, 128)]
"""Columns, and the size of a group."""


def quantized(x: Tensor, dtype: str, group: int) -> tuple[Any, Tensor, Tensor]:
    """The codes, the scales, and the values that they stand for."""
    rows, columns = x.shape
    storage = torch.empty(x.numel() // 2, dtype=torch.uint8, device="cuda")
    codes = tb.packed(storage, dtype, (rows, columns))
    scales = torch.empty(rows, -(-columns // group), dtype=x.dtype, device="cuda")
    values = torch.full_like(x, torch.nan)
    tb.kernels.quantize(x, codes, scales, group=group)
    tb.kernels.dequantize(codes, scales, values, group=group)
    require_close(values, x, 0.13)  # Rounding normal values to 15 levels costs about 0.11.
    return codes, scales, values


def require_close(result: Tensor, expected: Tensor, tolerance: float) -> None:
    error = float((result.float() - expected.float()).norm() / expected.float().norm())
    if not error < tolerance:
        raise RuntimeError(f"a result is wrong: its relative error is {error}")


def conversion_runs(columns: int, group: int) -> dict[str, timing.Run]:
    """Of 32768 rows of bf16, beside a copy that moves as many bytes."""
    x = torch.randn(32768, columns, dtype=torch.bfloat16, device="cuda")
    runs: dict[str, timing.Run] = {}
    for dtype in "i4", "f4e2m1":
        codes, scales, values = quantized(x, dtype, group)
        runs[f"quantize {dtype}"] = partial(tb.kernels.quantize, x, codes, scales, group=group)
        runs[f"dequantize {dtype}"] = partial(
            tb.kernels.dequantize, codes, scales, values, group=group
        )
    copied = (x.nbytes + x.numel() // 2 + scales.nbytes) // (2 * x.itemsize)
    runs["copy"] = partial(values.view(-1)[:copied].copy_, x.view(-1)[:copied])
    return {f"{name} ({columns}, {group})": run for name, run in runs.items()}


def conversions(rounds: int) -> dict[str, float]:
    with ThreadPoolExecutor() as pool:
        cases = list(pool.map(conversion_runs, *zip(*CONVERSIONS, strict=True)))
    seconds: dict[str, float] = {}
    for runs in cases:
        seconds |= timing.take_turns(runs, timing.gpu_clock, 20, rounds)
    return timing.in_microseconds(seconds)


def pytorch_int4(a: Tensor, weights: Tensor, scales: Tensor, group: int) -> timing.Run:
    steps = (weights.float() / scales.repeat_interleave(group, 1)).round().add(8).byte()
    tiled = torch._convert_weight_to_int4pack(steps[:, ::2] << 4 | steps[:, 1::2], 8)
    with_zeros = torch.stack([scales.T, torch.zeros_like(scales.T)], -1).contiguous()
    return partial(torch._weight_int4pack_mm, a, tiled, group, with_zeros)


def product_runs(product: Product) -> dict[str, list[timing.Run]]:
    """For each contender a run for each set of weights, the last of which is checked."""
    m, n, k, dtype, element, group, is_plain = product
    a = torch.randn(m, k, dtype=element, device="cuda")
    out = torch.empty(m, n, dtype=element, device="cuda")
    kernel: Callable[..., object] = PLAIN if is_plain else tb.kernels.w4a16_matmul
    runs: dict[str, list[timing.Run]] = {"tilebound": [], "cuBLAS": []}
    for _ in range(SETS):
        x = torch.randn(n, k, dtype=element, device="cuda")
        codes, scales, weights = quantized(x, dtype, group)
        runs["tilebound"].append(partial(kernel, a, codes, scales, out, group=group))
        runs["cuBLAS"].append(partial(torch.matmul, a, weights.T, out=out))
        if product == Product():
            runs.setdefault("PyTorch int4", []).append(pytorch_int4(a, weights, scales, group))

    for each in runs.values():
        out.fill_(torch.nan)
        returned = each[-1]()
        result = returned if isinstance(returned, Tensor) else out
        require_close(result, a.float() @ weights.float().T, 1e-2)
    return runs


def w4a16(rounds: int) -> dict[str, float]:
    """16 x 8192 x 8192 and its variations, under graph replay."""
    products = {"16 x 8192 x 8192": Product(), **PRODUCTS}
    with ThreadPoolExecutor() as pool:
        cases = list(pool.map(product_runs, products.values()))
    seconds: dict[str, float] = {}
    for title, runs in zip(products, cases, strict=True):
        replays = {f"{name} ({title})": timing.captured(each) for name, each in runs.items()}
        seconds |= timing.take_turns(replays, timing.gpu_clock, 10, rounds)
    return timing.in_microseconds({name: time / SETS for name, time in seconds.items()})


MEASUREMENTS = {"quantize": conversions, "w4a16": w4a16}
