"""The language's names, so that Python can evaluate the definition of a kernel.

A kernel's body is compiled from its text and never run by Python, so these do nothing themselves.
Their signatures are in language.pyi.
"""

import math as _math
import typing as _typing

from . import _errors


class Name:
    """A built-in of the language."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"tb.{self.name}"

    def __or__(self, other: object) -> object:
        """For an annotation such as `Index | None`."""
        return _typing.Any

    __ror__ = __or__

    def __call__(self, *args: object, **named: object) -> _typing.Any:
        raise _errors.refusal("type", f"`{self.name}` can only be called inside a kernel")


class DType(Name):
    """A dtype. It can also be the argument of a `Const`, or stand for a tensor in `explain`."""


class _InSignature(Name):
    """What a signature subscripts or calls, which Python does evaluate."""

    def __getitem__(self, key: object) -> "_InSignature":
        return self

    def __call__(self, *args: object, **named: object) -> _typing.Any:
        return self


# Parameters
In: _typing.Any = _InSignature("In")
Out: _typing.Any = _InSignature("Out")
InOut: _typing.Any = _InSignature("InOut")
Index: _typing.Any = _InSignature("Index")
Const: _typing.Any = _InSignature("Const")
Float: _typing.Any = _InSignature("Float")
Int: _typing.Any = _InSignature("Int")
Any: _typing.Any = _InSignature("Any")
tune: _typing.Any = _InSignature("tune")

# For the annotations of helpers, which the compiler does not read
Tile = _typing.Any

# Dtypes and constants
i8 = DType("i8")
i16 = DType("i16")
i32 = DType("i32")
i64 = DType("i64")
u8 = DType("u8")
u16 = DType("u16")
u32 = DType("u32")
u64 = DType("u64")
f16 = DType("f16")
bf16 = DType("bf16")
f32 = DType("f32")
f64 = DType("f64")
f8e4m3 = DType("f8e4m3")
f8e5m2 = DType("f8e5m2")
i4 = DType("i4")
u4 = DType("u4")
f4e2m1 = DType("f4e2m1")
inf = _math.inf
nan = _math.nan

# The shape of a kernel
grid = Name("grid")
points = Name("points")
unroll = Name("unroll")
const = Name("const")
scratch = Name("scratch")
shared = Name("shared")
layout = Name("layout")
promote = Name("promote")

# Facts
require = Name("require")
check = Name("check")
assume = Name("assume")
aligned = Name("aligned")
ascending = Name("ascending")
distinct = Name("distinct")
disjoint = Name("disjoint")

# Making and arranging tiles
zeros = Name("zeros")
full = Name("full")
arange = Name("arange")
random = Name("random")
pad = Name("pad")
present = Name("present")
concat = Name("concat")
bitcast = Name("bitcast")

# Lane by lane
where = Name("where")
minimum = Name("minimum")
maximum = Name("maximum")
clamp = Name("clamp")
floor = Name("floor")
ceil = Name("ceil")
fma = Name("fma")
cdiv = Name("cdiv")
next_pow2 = Name("next_pow2")
exp = Name("exp")
exp2 = Name("exp2")
log = Name("log")
log2 = Name("log2")
log1p = Name("log1p")
sqrt = Name("sqrt")
rsqrt = Name("rsqrt")
sin = Name("sin")
cos = Name("cos")
tanh = Name("tanh")
erf = Name("erf")
sigmoid = Name("sigmoid")
isnan = Name("isnan")
isinf = Name("isinf")

# Across lanes
dot = Name("dot")
prod = Name("prod")
argmax = Name("argmax")
argmin = Name("argmin")
cumsum = Name("cumsum")
cumprod = Name("cumprod")
sort = Name("sort")
topk = Name("topk")
reduce = Name("reduce")
scan = Name("scan")

# These would hide Python's own, so `from tilebound import *` leaves them out.
bool = DType("bool")
abs = Name("abs")
all = Name("all")
any = Name("any")
max = Name("max")
min = Name("min")
pow = Name("pow")
print = Name("print")
range = Name("range")
round = Name("round")
sum = Name("sum")
