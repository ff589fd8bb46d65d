"""What is measured: the operations as PyTorch and NumPy users write them, and their shapes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[Any]


def numpy_softmax(x: Array, out: Array) -> None:
    np.subtract(x, x.max(-1, keepdims=True), out=out)
    np.exp(out, out=out)
    out /= out.sum(-1, keepdims=True)


def numpy_rmsnorm(x: Array, w: Array, out: Array) -> None:
    mean_square = np.einsum("ij,ij->i", x, x)[:, None] / x.shape[1]
    np.multiply(x, 1 / np.sqrt(mean_square + 1e-6), out=out)
    out *= w


def numpy_layernorm(x: Array, w: Array, b: Array, out: Array) -> None:
    np.subtract(x, x.mean(-1, keepdims=True), out=out)
    out *= 1 / np.sqrt(np.einsum("ij,ij->i", out, out)[:, None] / x.shape[1] + 1e-5)
    out *= w
    out += b


@dataclass(frozen=True)
class Operation:
    function: Callable[..., Tensor]
    """Returns a new tensor. It is the reference, and what torch.compile gets."""
    numpy: Callable[..., object] | None
    """Takes the output last."""
    in_place: Callable[..., object] | None = None
    """PyTorch's form that takes the output last, where it has one."""


OPERATIONS = {
    "add": Operation(
        lambda x, y: x + y,
        np.add,
        lambda x, y, out: torch.add(x, y, out=out),
    ),
    "transpose": Operation(
        lambda x: x.T.contiguous(),
        lambda x, out: np.copyto(out, x.T),
        lambda x, out: out.copy_(x.T),
    ),
    "softmax": Operation(
        lambda x: torch.softmax(x, -1),
        numpy_softmax,
        lambda x, out: torch.softmax(x, -1, out=out),
    ),
    "rmsnorm": Operation(
        lambda x, w: torch.nn.functional.rms_norm(x, w.shape, w, 1e-6),
        numpy_rmsnorm,
    ),
    "layernorm": Operation(
        lambda x, w, b: torch.nn.functional.layer_norm(x, w.shape, w, b),
        numpy_layernorm,
    ),
    "gelu": Operation(
        lambda x: torch.nn.functional.gelu(x),
        None,
        lambda x, out: torch.ops.aten.gelu.out(x, out=out),
    ),
    "matmul": Operation(
        lambda a, b: a @ b,
        np.matmul,
        lambda a, b, out: torch.matmul(a, b, out=out),
    ),
    "gather": Operation(
        lambda table, ids: table[ids],
        lambda table, ids, out: np.take(table, ids, 0, out, mode="clip"),
        lambda table, ids, out: torch.index_select(table, 0, ids, out=out),
    ),
}


@dataclass(frozen=True)
class Workload:
    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]
    """Of the first input, or a product's M, N and K. A gather takes a quarter of the rows."""

    def __str__(self) -> str:
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{self.name} {dtype} {'x'.join(map(str, self.shape))}"

    def make_inputs(self, device: str) -> list[Tensor]:
        def random(*shape: int) -> Tensor:
            return torch.randn(shape, dtype=self.dtype, device=device)

        if self.name == "matmul":
            m, n, k = self.shape
            return [random(m, k), random(k, n)]
        first = random(*self.shape)
        if self.name == "add":
            return [first, random(*self.shape)]
        if self.name == "rmsnorm":
            return [first, random(self.shape[1])]
        if self.name == "layernorm":
            return [first, random(self.shape[1]), random(self.shape[1])]
        if self.name == "gather":
            rows = self.shape[0]
            return [first, torch.randint(rows, (rows // 4,), dtype=torch.int32, device=device)]
        return [first]

    @property
    def unit(self) -> str:
        return "GFLOP/s" if self.name == "matmul" else "GB/s"

    def work(self, out: Tensor) -> int:
        """Bytes moved, or a product's operations."""
        if self.name == "matmul":
            return 2 * out.numel() * self.shape[2]
        return out.nbytes * (3 if self.name == "add" else 2)


def streaming(
    dtype: torch.dtype, wide: torch.dtype, length: int, side: int, rows: int, long_rows: int
) -> list[Workload]:
    """Each aligned shape, followed by its ragged neighbour."""
    return [
        Workload("add", wide, (length,)),
        Workload("add", wide, (length - 3,)),
        Workload("transpose", wide, (side, side)),
        Workload("transpose", wide, (side - 3, side - 5)),
        Workload("softmax", dtype, (rows, 4096)),
        Workload("softmax", dtype, (rows, 4093)),
        Workload("softmax", dtype, (long_rows, 50304)),
        Workload("softmax", dtype, (long_rows, 50257)),
        Workload("rmsnorm", dtype, (rows, 4096)),
        Workload("rmsnorm", dtype, (rows, 4093)),
        Workload("gather", dtype, (4 * rows, 4096)),
    ]


def for_device(device: str) -> list[Workload]:
    if device == "cuda":
        return streaming(torch.bfloat16, torch.float32, 2**28, 16384, 32768, 8192)
    workloads = []
    for dtype in torch.float32, torch.bfloat16:
        workloads += streaming(dtype, dtype, 2**25, 4096, 4096, 512)
        for name in "layernorm", "gelu":
            workloads += [Workload(name, dtype, (4096, width)) for width in (4096, 4093)]
    products = [(1024, 1024, 1024), (1023, 1025, 1021)]
    return workloads + [Workload("matmul", torch.float32, shape) for shape in products]
