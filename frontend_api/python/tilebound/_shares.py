"""Shares of a grid, and tensors of which only a region is in memory."""

from collections.abc import Sequence, Sized
from typing import Any, NamedTuple, SupportsIndex

from . import _native
from ._errors import refusal
from ._native import Region, Share
from .language import DType


class Regions(NamedTuple):
    """What a launch touches of one tensor, as subscripts of it. An empty region is all `0:0`."""

    reads: tuple[slice, ...]
    writes: tuple[slice, ...]
    needs: tuple[slice, ...]
    """The box around both, which the launch must have in memory."""
    is_read: bool
    is_written: bool


def share(index: int, weights: int | Sequence[float], axis: int = 0) -> Share:
    """For `share=` of a launch: one part of the grid, which is cut along its range `axis`.

    `weights` has an entry for each part, or is the number of equal ones.
    """
    try:
        if not isinstance(weights, Sized):
            return Share(index, weights, [], axis)
        return Share(index, len(weights), [float(weight) for weight in weights], axis)
    except (TypeError, ValueError):
        message = "a share takes its number from 0, a count or a sequence of weights, and an axis"
        raise refusal("type", message) from None


def region(held: Any, shape: Sequence[int], at: Sequence[SupportsIndex | slice]) -> Region:
    """A tensor of `shape` of which only `held` is in memory, with its first element `at`.

    `at` is a position, or the slices that `Kernel.regions` gives.
    """
    try:
        start = [(each.start or 0) if isinstance(each, slice) else each for each in at]
        return _native.region(held, shape, start)
    except (TypeError, ValueError):
        raise refusal("type", "a region's shape and start are sequences of integers") from None


def placeholder(dtype: str | DType, shape: Sequence[int]) -> Region:
    """A tensor with no memory, for `Kernel.regions` and `Kernel.explain`."""
    try:
        return _native.placeholder(dtype.name if isinstance(dtype, DType) else dtype, shape)
    except (TypeError, ValueError):
        raise refusal("type", "a placeholder takes a dtype and a sequence of lengths") from None
