"""The 4-bit kernels on a GPU. Every figure is in microseconds."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

import tilebound as tb

from . import timing

GROUP = 128


def quantized(x: Tensor, dtype: str) -> tuple[Any, Tensor, Tensor]:
    """The codes, the scales, and the values that they stand for."""
    rows, columns = x.shape
    storage = torch.empty(x.numel() // 2, dtype=torch.uint8, device="cuda")
    codes = tb.packed(storage, dtype, (rows, columns))
    scales = torch.empty(rows, columns // GROUP, dtype=x.dtype, device="cuda")
    values = torch.full_like(x, torch.nan)
    tb.kernels.quantize(x, codes, scales)
    tb.kernels.dequantize(codes, scales, values)
    require_close(values, x, 0.13)  # Rounding normal values to 15 levels costs about 0.11.
    return codes, scales, values


def require_close(result: Tensor, expected: Tensor, tolerance: float) -> None:
    error = float((result.float() - expected.float()).norm() / expected.float().norm())
    if not error < tolerance:
        raise RuntimeError(f"a result is wrong: its relative error is {error}")


def conversions(rounds: int) -> dict[str, float]:
    """Of bf16 32768 x 8192, beside a copy that moves as many bytes."""
    x = torch.randn(32768, 8192, dtype=torch.bfloat16, device="cuda")
    runs: dict[str, timing.Run] = {}
    for dtype in "i4", "f4e2m1":
        codes, scales, values = quantized(x, dtype)
        runs[f"quantize {dtype}"] = partial(tb.kernels.quantize, x, codes, scales)
        runs[f"dequantize {dtype}"] = partial(tb.kernels.dequantize, codes, scales, values)
    copied = (x.nbytes + x.numel() // 2 + scales.nbytes) // (2 * x.itemsize)
    runs["copy"] = partial(values.view(-1)[:copied].copy_, x.view(-1)[:copied])
    return timing.in_microseconds(timing.take_turns(runs, timing.gpu_clock, 20, rounds))


def w4a16(rounds: int) -> dict[str, float]:
    """16 x 8192 x 8192 under graph replay, over enough sets of weights to empty the cache."""
    sets, size = 8, 8192
    a = torch.randn(16, size, dtype=torch.bfloat16, device="cuda")
    out = torch.empty_like(a)
    runs: dict[str, list[timing.Run]] = {"tilebound": [], "cuBLAS bf16": [], "PyTorch int4": []}
    for _ in range(sets):
        codes, scales, weights = quantized(torch.randn(size, size, device="cuda").bfloat16(), "u4")
        runs["tilebound"].append(partial(tb.kernels.w4a16_matmul, a, codes, scales, out))
        runs["cuBLAS bf16"].append(partial(torch.matmul, a, weights.T, out=out))

        steps = (weights.float() / scales.repeat_interleave(GROUP, 1)).round().add(8).byte()
        tiled = torch._convert_weight_to_int4pack(steps[:, ::2] << 4 | steps[:, 1::2], 8)
        with_zeros = torch.stack([scales.T, torch.zeros_like(scales.T)], -1).contiguous()
        runs["PyTorch int4"].append(partial(torch._weight_int4pack_mm, a, tiled, GROUP, with_zeros))

    for each in runs.values():
        out.fill_(torch.nan)
        returned = each[-1]()
        result = returned if isinstance(returned, Tensor) else out
        require_close(result, a.float() @ weights.float().T, 1e-2)
    replays = {name: timing.captured(each) for name, each in runs.items()}
    seconds = timing.take_turns(replays, timing.gpu_clock, 10, rounds)
    return timing.in_microseconds({name: time / sets for name, time in seconds.items()})


MEASUREMENTS = {"quantize": conversions, "w4a16": w4a16}
