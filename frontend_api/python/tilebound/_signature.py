"""What PyTorch and JAX need to know of a kernel before there is any memory to run it on."""

import enum
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from . import _native
from ._errors import refusal
from ._kernel import Kernel


class Kind(enum.IntEnum):
    """The numbers are the C interface's."""

    IN = 1
    OUT = 2
    INOUT = 3
    INDEX = 4
    SCALAR = 5
    CONST = 6


class Parameter(NamedTuple):
    name: str
    kind: int
    dtype: str
    has_default: bool
    default: object

    @property
    def is_tensor(self) -> bool:
        return self.kind <= Kind.INOUT

    @property
    def is_written(self) -> bool:
        return self.kind in (Kind.OUT, Kind.INOUT)


class Outline(NamedTuple):
    """A tensor with no memory. With no address it is dense, and apart from the others."""

    position: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] = ()
    address: int | None = None


Encoded = tuple[tuple[int, int], ...]
"""The scalars of a launch. Unlike Python's numbers, 1, 1.0 and True differ here."""

_DTYPES = {
    "bool": "bool",
    **{f"int{bits}": f"i{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e5m2": "f8e5m2",
    "float4_e2m1fn": "f4e2m1",
    "float4_e2m1fn_x2": "f4e2m1",
}


def parameters_of(kernel: Kernel, caller: str) -> list[Parameter]:
    if not isinstance(kernel, Kernel):
        raise refusal("type", f"`{caller}` takes a kernel, not a `{type(kernel).__name__}`")
    return [Parameter(*fields) for fields in _native.describe_parameters(kernel._handle)]


def dtype_name(dtype: object, parameter: str) -> str:
    """The language's name for a dtype of PyTorch or NumPy."""
    name = str(dtype).removeprefix("torch.")
    if name not in _DTYPES:
        raise refusal("type", f"`{parameter}` has dtype {name}, which the language lacks")
    return _DTYPES[name]


def encode(kernel: Kernel, scalars: dict[str, object]) -> Encoded:
    return tuple((kind, bits) for kind, bits in _native.encode(kernel._handle, scalars))


def check(kernel: Kernel, scalars: Sequence[tuple[int, int]], tensors: Iterable[Outline]) -> None:
    """Raises what a launch on such tensors would raise."""
    _native.check_outlines(kernel._handle, scalars, list(tensors))
