"""Clocks, and the turns that contenders take."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence

import torch

Run = Callable[[], object]
Clock = Callable[[Run, int], float]
"""Gives the seconds that one call takes, out of so many in a row."""


def host_clock(run: Run, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls


def one_core_clock(run: Run, calls: int) -> float:
    """Processor time, which leaves out whatever else shares the core."""
    start = time.process_time()
    for _ in range(calls):
        run()
    return (time.process_time() - start) / calls


def settled_host_clock(run: Run, calls: int) -> float:
    """A BLAS library's threads spin long after its turn, on the cores that the next one needs."""
    time.sleep(0.15)
    run()
    return host_clock(run, calls)


def gpu_clock(run: Run, calls: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
    run()  # Keeps the GPU busy while the first timed call is on its way.
    start.record()
    for _ in range(calls):
        run()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / calls


def captured(runs: Sequence[Run]) -> Run:
    """Replays `runs` as one CUDA graph. Each is first called on its stream, to be prepared."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()  # type: ignore[no-untyped-call]
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for run in runs:
            run()
    with torch.cuda.graph(graph, stream=stream):
        for run in runs:
            run()

    def replay(kept_alive: Sequence[Run] = runs) -> None:
        graph.replay()

    return replay


def in_microseconds(seconds: Mapping[str, float]) -> dict[str, float]:
    return {name: time * 1e6 for name, time in seconds.items()}


def take_turns(runs: Mapping[str, Run], clock: Clock, calls: int, rounds: int) -> dict[str, float]:
    """The median seconds of each.

    The order rotates, because a place in the run is worth 7%. It also reverses, or the same
    contender would always inherit a GPU that the slowest one has let cool.
    """
    names = list(runs)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        order = names[first:] + names[:first]
        for name in order[::-1] if turn // len(names) % 2 else order:
            samples[name].append(clock(runs[name], calls))
    return {name: statistics.median(times) for name, times in samples.items()}
