"""What the tests of the shipped kernels share."""

import numpy as np

import tilebound as tb

TOLERANCES = {"f16": 2e-3, "bf16": 2e-2, "f32": 1e-5, "f64": 1e-13}


def wide(array):
    return array.astype(np.float64)


def result(device, name, *inputs, shape=None, dtype=None, **named):
    """Runs a kernel into the middle of a larger array, and checks that the rim is untouched."""
    shape = inputs[0].shape if shape is None else shape
    outer = np.full([n + 2 for n in shape], 77, dtype or inputs[0].dtype)
    inner = tuple(slice(1, -1) for _ in shape)
    device.run(getattr(tb.kernels, name), *inputs, outer[inner], **named)
    got = outer[inner].copy()
    outer[inner] = 77
    assert (outer == 77).all()
    return got


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)
