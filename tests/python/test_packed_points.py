"""Points that store to the two halves of one byte."""

import numpy as np
import pytest

import tilebound as tb

MODULE = tb.compile("""
@kernel
def bump(y: InOut[u4, 2]):
    for i, j in points(y.shape[0], y.shape[1]):
        if j % 5 != 3:
            y[i, j] += i + j
            y[i, j] += 1

@kernel
def scatter(slots: In[i32, 1], y: Out[i4, 1]):
    require(distinct(slots))
    for t in points(slots.shape[0]):
        y[slots[t]] = -t % 4 - 2
""")


def nibbles(storage):
    return np.stack([storage & 15, storage >> 4], -1).ravel()


def launch(device, kernel, inputs, storage, *view):
    with device.place(*inputs, storage) as (*inputs, storage):
        kernel.on(device.name)(*inputs, tb.packed(storage, *view))


@pytest.mark.parametrize(
    ("shape", "strides", "offset"),
    [
        ((3, 8), (8, 1), 0),
        ((3, 7), (7, 1), 0),
        ((2, 515), (516, 1), 0),
        ((2, 515), (516, 1), 1),
        ((5, 4), (1, 5), 3),
        ((3, 7), (-7, -1), 21),
        ((3, 2), (2, 3), 1),
    ],
)
def test_points_update_elements_at_any_strides(device, shape, strides, offset):
    storage = np.random.default_rng(0).integers(0, 256, 520, dtype=np.uint8)
    want = nibbles(storage)
    for i, j in np.ndindex(shape):
        place = offset + i * strides[0] + j * strides[1]
        if j % 5 != 3:
            want[place] = (int(want[place]) + i + j + 1) % 16
    launch(device, MODULE.bump, [], storage, "u4", shape, strides, offset)
    assert (nibbles(storage) == want).all()


def test_points_scatter_into_halves_of_bytes(device):
    slots = np.int32([5, 0, 4, 1, 8])
    storage = np.full(5, 0x77, np.uint8)
    want = nibbles(storage)
    want[slots] = (-np.arange(5) % 4 - 2) & 15
    launch(device, MODULE.scatter, [slots], storage, "i4", (9,))
    assert (nibbles(storage) == want).all()
