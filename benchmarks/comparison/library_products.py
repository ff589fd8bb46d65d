"""Convolution, paged decoding, grouped and split-K matmul, untuned, beside PyTorch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

import tilebound as tb

from . import throughput, timing


@dataclass
class Case:
    title: str
    ours: timing.Run
    theirs: "partial[Tensor]"
    out: Tensor
    """In the shape of their result."""


def random(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


def convolutions() -> Iterator[Case]:
    for images, side, channels, filters, window, stride in [
        (8, 128, 256, 256, 3, 1),
        (32, 56, 64, 64, 3, 1),
        (32, 28, 128, 128, 3, 1),
        (64, 14, 256, 256, 3, 1),
        (64, 7, 512, 512, 3, 1),
        (33, 27, 128, 128, 3, 1),
        (31, 29, 125, 127, 3, 1),
        (1, 225, 64, 64, 3, 1),
        (32, 56, 128, 128, 3, 2),
        (32, 224, 3, 64, 7, 2),
    ]:
        x, w = random(images, side, side, channels), random(window, window, channels, filters)
        out = random(images, side // stride, side // stride, filters)
        weights = w.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        named = {"stride": stride, "padding": window // 2}
        yield Case(
            f"conv2d {tuple(x.shape)}, {filters} filters of {window}x{window}, stride {stride}",
            partial(tb.kernels.conv2d, x, w, out, **named),
            partial(functional.conv2d, x.permute(0, 3, 1, 2), weights, None, stride, window // 2),
            out.permute(0, 3, 1, 2),
        )


def decodings() -> Iterator[Case]:
    """PyTorch has no pages, and gets the same tokens in order."""
    for batch, tokens, page in (64, 4096, 64), (64, 4096, 16), (8, 8192, 64), (1, 32768, 64):
        q, out = random(2, batch, 32, 128)
        caches = random(2, batch * tokens // page, page, 8, 128)
        pages = torch.randperm(caches.shape[1], device="cuda").view(batch, -1)
        lengths = torch.full((batch,), tokens, device="cuda")
        k, v = (cache[pages].view(batch, tokens, 8, 128).transpose(1, 2) for cache in caches)
        yield Case(
            f"paged_attention {batch} x {tokens} tokens, pages of {page}",
            partial(tb.kernels.paged_attention, q, *caches, pages, lengths, out),
            partial(functional.scaled_dot_product_attention, q[:, :, None], k, v, enable_gqa=True),
            out[:, :, None],
        )


def groups() -> Iterator[Case]:
    for count, m, n, k in (8, 16384, 4096, 4096), (64, 16384, 1408, 2048):
        a, b, out = random(m, k), random(count, k, n), random(m, n)
        sizes = torch.rand(count, generator=torch.Generator().manual_seed(0)) + 0.5
        ends = (sizes.cumsum(0) / sizes.sum() * m).round().int().cuda()
        yield Case(
            f"grouped_matmul {m}x{n}x{k} in {count} uneven groups",
            partial(tb.kernels.grouped_matmul, a, b, functional.pad(ends, (1, 0)), out),
            partial(torch._grouped_mm, a, b, ends),
            out,
        )


def splits() -> Iterator[Case]:
    for m, n, k in (128, 128, 65536), (512, 512, 16384), (64, 4096, 16384):
        a, b, out = random(m, k), random(k, n), random(m, n)
        ours = partial(tb.kernels.split_k_matmul, a, b, out)
        yield Case(f"split_k_matmul {m}x{n}x{k}", ours, partial(torch.matmul, a, b), out)


def time_replays(runs: dict[str, timing.Run], rounds: int) -> dict[str, float]:
    """Under graph replay, since some take less time than a call from Python."""
    calls = 5
    replays = {name: timing.captured([run] * calls) for name, run in runs.items()}
    seconds = timing.take_turns(replays, timing.gpu_clock, 2, rounds)
    return {name: time / calls for name, time in seconds.items()}


def measure(rounds: int) -> None:
    for cases in convolutions, decodings, groups, splits:
        for case in cases():
            throughput.check(case.title, case.ours, case.out, case.theirs().float())
            seconds = time_replays({throughput.OURS: case.ours, "PyTorch": case.theirs}, rounds)
            figures = "  ".join(f"{name} {time * 1e6:.1f}" for name, time in seconds.items())
            print(f"{case.title}, in microseconds: {figures}", flush=True)
