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


@dataclass(frozen=True)
class Operation:
    function: Callable[..., Tensor]
    """Returns a new tensor. It is the reference, and what torch.compile gets."""
    numpy: Callable[..., object]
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
    """Of the first input. A gather takes a quarter as many rows as its table has."""

    def __str__(self) -> str:
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{self.name} {dtype} {'x'.join(map(str, self.shape))}"

    def make_inputs(self, device: str) -> list[Tensor]:
        def random(*shape: int) -> Tensor:
            return torch.randn(shape, dtype=self.dtype, device=device)

        first = random(*self.shape)
        if self.name == "add":
            return [first, random(*self.shape)]
        if self.name == "rmsnorm":
            return [first, random(self.shape[1])]
        if self.name == "gather":
            rows = self.shape[0]
            return [first, torch.randint(rows, (rows // 4,), dtype=torch.int32, device=device)]
        return [first]

    def bytes_moved(self, out: Tensor) -> int:
        return out.nbytes * (3 if self.name == "add" else 2)


def for_device(device: str) -> list[Workload]:
    """Each aligned shape, followed by its ragged neighbour."""
    if device == "cuda":
        length, side, rows, long_rows, dtype = 2**28, 16384, 32768, 8192, torch.bfloat16
    else:
        length, side, rows, long_rows, dtype = 2**25, 4096, 4096, 512, torch.float32
    return [
        Workload("add", torch.float32, (length,)),
        Workload("add", torch.float32, (length - 3,)),
        Workload("transpose", torch.float32, (side, side)),
        Workload("transpose", torch.float32, (side - 3, side - 5)),
        Workload("softmax", dtype, (rows, 4096)),
        Workload("softmax", dtype, (rows, 4093)),
        Workload("softmax", dtype, (long_rows, 50304)),
        Workload("softmax", dtype, (long_rows, 50257)),
        Workload("rmsnorm", dtype, (rows, 4096)),
        Workload("rmsnorm", dtype, (rows, 4093)),
        Workload("gather", dtype, (4 * rows, 4096)),
    ]
