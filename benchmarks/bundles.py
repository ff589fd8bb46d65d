"""Compares a bundle's kernels with the same kernels compiled at launch, on whole and ragged sizes.

    cat frontend_api/kernels/{matmul,rows}.tb > k.tb
    tilebound build k.tb --target cuda:sm_90a -o k.tbb \\
        --instance 'matmul a=bf16' --instance 'softmax x=bf16[1,4096]'
    python benchmarks/bundles.py k.tb k.tbb --device cuda --dtype bfloat16
"""

import argparse
import functools
from collections.abc import Iterator

import torch
from comparison import timing

import tilebound as tb

Case = tuple[str, str, list[torch.Tensor], torch.Tensor]


def cases(device: str, dtype: torch.dtype) -> Iterator[Case]:
    """The kernel, a label, the inputs and the right result."""

    def random(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device=device, dtype=dtype)

    n = 4096 if device == "cuda" else 1024
    for m, k, columns in [
        (n, n, n),
        (n - 95, n, n),
        (n - 96, n - 88, n - 88),
        (n, n - 1, n),
        (n, n, n - 1),
        (n - 1, n - 1, n - 1),
    ]:
        a, b = random(m, k), random(k, columns)
        yield "matmul", f"{m} x {k} x {columns}", [a, b], a.float() @ b.float()
    a, b = random(n, n), random(n, n).T
    yield "matmul", f"{n} x {n} x {n}, b transposed", [a, b], a.float() @ b.float()
    for columns in (4096, 4000, 4002, 4001):
        x = random(2 * n, columns)
        yield "softmax", f"{2 * n} x {columns}", [x], torch.softmax(x.float(), dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("bundle")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--dtype", default="float32")
    options = parser.parse_args()
    modules = {"source": tb.load(options.source), "bundle": tb.load(options.bundle)}
    clock = timing.gpu_clock if options.device == "cuda" else timing.host_clock

    print("| Kernel | Sizes | From the source | From the bundle |\n|---|---|---|---|")
    for name, label, inputs, wanted in cases(options.device, getattr(torch, options.dtype)):
        out = torch.empty_like(wanted, dtype=inputs[0].dtype)
        runs = {
            origin: functools.partial(getattr(module, name), *inputs, out)
            for origin, module in modules.items()
        }
        for origin, run in runs.items():
            out.fill_(float("nan"))
            run()
            if not (out.float() - wanted).norm() < 1e-2 * wanted.norm():
                raise SystemExit(f"{name} from the {origin} is wrong at {label}")
        seconds = timing.take_turns(runs, clock, calls=10, rounds=9)
        print(f"| `{name}` | {label} |", *(f"{1e6 * seconds[each]:.1f} us |" for each in modules))


if __name__ == "__main__":
    main()
