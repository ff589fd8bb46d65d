"""Views of 4-bit elements."""

import math
from collections.abc import Sequence
from typing import Any

from . import _native
from ._errors import refusal
from ._native import Packed
from .language import DType


def packed(
    storage: Any,
    dtype: str | DType,
    shape: Sequence[int],
    strides: Sequence[int] | None = None,
    offset: int = 0,
) -> Packed:
    """A view of a contiguous uint8 tensor as "i4", "u4" or "f4e2m1", with no copy.

    Element 0 is the low half of byte 0. `strides` and `offset` count elements; with no strides the
    view is dense, so a row of odd length ends in the byte where the next one starts.
    """
    name = dtype.name if isinstance(dtype, DType) else str(dtype)
    try:
        if strides is None:
            strides = [math.prod(map(int, shape[axis + 1 :])) for axis in range(len(shape))]
        return _native.packed(storage, name, shape, strides, offset)
    except (TypeError, ValueError):
        message = "a packed view's shape and strides are sequences of 64-bit integers"
        raise refusal("type", f"{message}, and its offset is one") from None
