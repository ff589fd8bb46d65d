"""Times a share on its regions against a whole launch of the same size.

python benchmarks/shares.py cuda:0    # needs CuPy
python benchmarks/shares.py cpu
"""

import functools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import tilebound as tb

SAMPLES = 9
LAUNCHES_IN_A_SAMPLE = 5


def milliseconds(launch: Callable[[], None], is_gpu: bool) -> float:
    def sample() -> float:
        if not is_gpu:
            begin = time.perf_counter()
            for _ in range(LAUNCHES_IN_A_SAMPLE):
                launch()
            return 1e3 * (time.perf_counter() - begin)
        import cupy

        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        for _ in range(LAUNCHES_IN_A_SAMPLE):
            launch()
        end.record()
        end.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, end))

    launch()
    return statistics.median(sample() for _ in range(SAMPLES)) / LAUNCHES_IN_A_SAMPLE


def main(device: str) -> None:
    is_gpu = device.startswith("cuda")
    random = np.random.default_rng(0)

    def tensor(dtype: type, *shape: int) -> Any:
        values = random.integers(-2, 3, shape, np.int8).astype(dtype)
        if not is_gpu:
            return values
        import cupy

        return cupy.asarray(values)

    def compare(name: str, tensors: list[Any], cut: list[bool], index: int, count: int) -> None:
        kernel = getattr(tb.kernels, name).on(device)

        def as_region(held: Any) -> tb.Region:
            rows, *rest = held.shape
            return tb.region(held, (count * rows, *rest), (index * rows, *(0 for _ in rest)))

        parts = [as_region(x) if is_cut else x for x, is_cut in zip(tensors, cut, strict=True)]
        whole = milliseconds(functools.partial(kernel, *tensors), is_gpu)
        part = milliseconds(functools.partial(kernel, *parts, share=tb.share(index, count)), is_gpu)
        shapes = [x.shape for x in tensors]
        print(f"{name} {shapes}: whole {whole:.3f} ms, one share of {count} {part:.3f} ms")

    size, dtype = (4096, np.float16) if is_gpu else (1024, np.float32)
    for k, n in [(size, size), (size - 1, size + 1)]:
        operands = [tensor(dtype, size, k), tensor(dtype, k, n), tensor(dtype, size, n)]
        compare("matmul", operands, [True, False, True], 2, 4)
    length = 1 << (26 if is_gpu else 24)
    compare("add", [tensor(np.float32, length) for _ in range(3)], [True] * 3, 5, 1024)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "cpu")
