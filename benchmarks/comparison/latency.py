"""What a GPU launch costs besides its work. Every figure is in microseconds."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

import tilebound as tb

from . import timing, triton_kernels

SCATTER = """
@kernel
def scatter(rows: In[f32, 2], slots: In[i32, 1], cache: Out[f32, 2]):
    {}(distinct(slots))
    for t in grid(slots.shape[0]):
        cache[slots[t], 0:128] = rows[t, 0:128]
"""


def launch(rounds: int) -> dict[str, float]:
    """The host's time for one repeated launch from Python."""
    x, y, out = torch.randn(3, 1024, device="cuda")
    runs: dict[str, timing.Run] = {
        "tilebound": partial(tb.kernels.add, x, y, out),
        "recorded": tb.kernels.add.record(x, y, out),
        "PyTorch": partial(torch.add, x, y, out=out),
        "Triton": partial(triton_kernels.add, 1024, 4, x, y, out),
    }
    for run in runs.values():
        out.zero_()
        run()
        torch.testing.assert_close(out, x + y)

    def clock(run: timing.Run, calls: int) -> float:
        torch.cuda.synchronize()
        return timing.host_clock(run, calls)

    return timing.in_microseconds(timing.take_turns(runs, clock, 500, 5 * rounds))


def print_first_softmax(contender: str) -> None:
    """Runs in a process of its own. An `add` goes first, so that loading a compiler is left out."""
    x = torch.randn(64, 4096, dtype=torch.bfloat16, device="cuda")
    out = torch.empty_like(x)
    add: Callable[..., None]
    softmax: Callable[..., None]
    if contender == "Triton":
        add, softmax = (
            partial(triton_kernels.add, 1024, 4),
            partial(triton_kernels.softmax, 4096, 8),
        )
    else:
        add, softmax = tb.kernels.add, tb.kernels.softmax
    add(x[0], x[1], out[0])
    print(timing.host_clock(partial(softmax, x, out), 1))
    torch.testing.assert_close(out, torch.softmax(x, -1))


def first_compile(rounds: int) -> dict[str, float]:
    """The first launch of softmax in a process, with an empty disk cache and with a full one."""

    def in_new_process(contender: str, cache: str) -> float:
        code = f"from comparison import latency; latency.print_first_softmax({contender!r})"
        caches = {
            "TILEBOUND_CACHE_DIR": cache,
            "TRITON_CACHE_DIR": cache,
            "CUDA_CACHE_DISABLE": "1",
        }
        output = subprocess.check_output(
            [sys.executable, "-c", code], cwd=Path(__file__).parents[1], env=os.environ | caches
        )
        return float(output)

    samples: dict[str, list[float]] = {}
    for _ in range(max(1, rounds // 3)):
        for contender in ("tilebound", "Triton"):
            with tempfile.TemporaryDirectory() as cache:
                for name in (contender, f"{contender} from disk"):
                    samples.setdefault(name, []).append(in_new_process(contender, cache))
    return timing.in_microseconds(
        {name: statistics.median(times) for name, times in samples.items()}
    )


def distinct(rounds: int) -> dict[str, float]:
    """Device time under graph replay of a scatter to 4096 slots, with its fact checked or not."""
    launches_in_graph = 20
    rows = torch.randn(4096, 128, device="cuda")
    slots = torch.randperm(65536, dtype=torch.int32, device="cuda")[:4096]
    cache = torch.empty(65536, 128, device="cuda")
    replays: dict[str, timing.Run] = {}
    for word in "require", "assume":
        scatter = partial(tb.compile(SCATTER.format(word)).scatter, rows, slots, cache)
        replays[word] = timing.captured([scatter] * launches_in_graph)
        cache.zero_()
        replays[word]()
        torch.testing.assert_close(cache[slots], rows)

    seconds = timing.take_turns(replays, timing.gpu_clock, 10, rounds)
    seconds["added"] = seconds["require"] - seconds["assume"]
    return timing.in_microseconds(
        {name: time / launches_in_graph for name, time in seconds.items()}
    )


MEASUREMENTS = {"launch": launch, "compile": first_compile, "distinct": distinct}
