"""A launch that resembles an earlier one must not inherit what does not hold for it."""

import numpy as np
import pytest

import tilebound as tb

SOURCE = """
@kernel
def scale(x: In[Any, 1], y: Out[Any, 1], by: Index, B: Const = 16):
    require(y.shape == x.shape, by != 13)
    for i in grid(range(0, x.shape[0], B)):
        y[i:i+B] = x[i:i+B] * by + B

@kernel
def mirror(x: In[f32, 1], y: Out[f32, 1]):
    N = x.shape[0]
    for i in grid(N):
        y[i] = x[N - 1 - i]

@kernel
def paged(y: Out[f32, 1]):
    require(aligned(y, 1024))
    for i in grid(y.shape[0]):
        y[i] = 1.0
"""


def views(count, length=64):
    """Tensors of one shape, 256 bytes apart, the first on a multiple of 1024."""
    buffer = np.arange(64 * count + 256, dtype=np.float32)
    first = -buffer.ctypes.data % 1024 // 4
    return [buffer[first + 64 * k :][:length] for k in range(count)]


def refusal(kernel, *args):
    with pytest.raises(tb.Error) as error:
        kernel(*args)
    return error.value.code


def test_each_launch_uses_its_own_tensors_scalars_constants_and_dtypes():
    scale = tb.compile(SOURCE).scale
    a, b, c, d = views(4)
    launches = [(a, b, 2, 16), (c, d, 2, 16), (c, d, 3, 16), (c, d, 3, 32)]
    launches.append((a.view(np.int32), b.view(np.int32), 1, 16))
    launches.append((a, b, 1, 16))
    for x, y, by, tile in launches * 2:
        scale(x, y, by, tile)
        np.testing.assert_array_equal(y, x * by + tile)
    assert refusal(scale, a, b, 13) == "contract"


def test_overlap_is_checked_again():
    mirror = tb.compile(SOURCE).mirror
    a, b, c = views(3, length=128)
    mirror(a, c)
    assert refusal(mirror, a, b) == "overlap"
    assert refusal(mirror, a, a) in ("overlap", "race")


def test_a_large_alignment_is_checked_again():
    paged = tb.compile(SOURCE).paged
    a, b = views(2)
    paged(a)
    assert refusal(paged, b) == "contract"
