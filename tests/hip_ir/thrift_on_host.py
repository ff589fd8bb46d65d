"""Code that `hip` compiles to save registers, or in parts. test_on_host.py runs this file."""

import numpy as np
import pytest

import tilebound as tb

LONG = """
@kernel
def k(x: In[f32, 2], ids: In[i32, 1], y: Out[f32, 2], totals: Out[f32, 2]):
    for b in grid(ids.shape[0], threads=64):
        total = zeros(512, f32)
        for trip in range(4):
            if trip == 3:
                break
            for row in unroll(24):
                v = x[row, 0:512]
                total += pad(v, 0) * (trip + 1)
                if b == 0:
                    y[row, 0:512] = v - max(v)
                if row == 20 and trip == b:
                    check(ids[b] < 24)
                    total += x[ids[b], 0]
        totals[b, 0:512] = total
"""


@pytest.fixture
def device(pytestconfig):
    (name,) = pytestconfig.getoption("--device")
    return name


def whole_numbers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


def schedule(device, kernel, *arguments):
    return "\n".join(kernel.explain_for(device, *arguments).to_dict()["schedule"])


def test_parts_share_sums_loops_barriers_and_faults(device):
    kernel = tb.compile(LONG).k
    x, ids = whole_numbers(24, 509), np.array([5, 9], np.int32)
    y, totals = np.zeros_like(x), np.zeros((2, 509), np.float32)
    assert "cut into functions" in schedule(device, kernel, x, ids, y, totals)

    kernel.on(device)(x, ids, y, totals)
    np.testing.assert_array_equal(y, x - x.max(axis=1, keepdims=True))
    np.testing.assert_array_equal(totals, 6 * x.sum(axis=0) + x[ids, :1])

    ids[1], totals[:] = 24, -1
    with pytest.raises(tb.Error, match="24"):
        kernel.on(device)(x, ids, y, totals)
        tb.synchronize()
    assert (totals[1] == -1).all()  # The fault ends the block, and not only its part.


def gradient_arguments():
    x, w = (whole_numbers(*shape).astype(np.float64) for shape in [(3, 29), (29,)])
    return x, w, x[::-1].copy(), np.zeros_like(x), np.zeros_like(w), np.zeros_like(w)


def paged_arguments():
    q, cache = whole_numbers(2, 4, 125) / 8, whole_numbers(4, 16, 2, 125)
    pages, lengths = np.array([[2, 0], [1, 3]], np.int32), np.array([19, 7], np.int32)
    return q, cache, cache[::-1].copy(), pages, lengths, np.zeros_like(q)


@pytest.mark.parametrize(
    ("name", "make", "note"),
    [
        ("layernorm_grad", gradient_arguments, "twice the threads"),
        ("paged_attention", paged_arguments, "computed where they are used"),
    ],
)
def test_code_that_saves_registers_agrees_with_debug(device, name, make, note):
    kernel, got, wanted = getattr(tb.kernels, name), make(), make()
    assert note in schedule(device, kernel, *got)
    kernel.on(device)(*got)
    kernel.on("debug")(*wanted)
    for each, reference in zip(got, wanted, strict=True):
        np.testing.assert_allclose(each, reference, rtol=1e-4, atol=1e-5)
