"""What follows a product: loads that are fetched ahead, masks, and activations."""

import math

import ml_dtypes
import numpy as np
import pytest

import tilebound as tb

DEVICES = ["sim:cuda", "sim:sm_80", "cuda:0"]
FILL = 77
REFILLED = "fetched ahead by the storers"

MODULE = tb.compile("""
def product(a, b, i, j, BM, BN):
    acc = zeros((BM, BN), f32)
    for k in range(0, a.shape[1], 16):
        acc += a[i:i+BM, k:k+16] @ b[k:k+16, j:j+BN]
    return acc

@kernel
def layer(a: In[f16, 2], b: In[f16, 2], bias: In[f16, 1], scale: In[f32, 1], rest: In[Any, 2],
          c: Out[Any, 2], BM: Const = 128, BN: Const = 256, shift: Const = 0):
    M, N = c.shape
    require(a.shape[0] == M, b.shape == (a.shape[1], N))
    for i, j in grid(range(0, M, BM), range(0, N, BN), threads=2 * BM):
        t = maximum(product(a, b, i, j, BM, BN) + bias[j:j+BN], 0) * scale[i:i+BM][:, None]
        c[i:i+BM, j:j+BN] = c.dtype(t + rest[i:i+BM, j-shift:j-shift+BN])

@kernel
def update(a: In[f16, 2], b: In[f16, 2], c: InOut[f16, 2], form: Const):
    M, N = c.shape
    require(a.shape[0] == M, b.shape == (a.shape[1], N))
    for i, j in grid(range(0, M, 128), range(0, N, 128), threads=256):
        if form == 1:
            c[i:i+128, j:j+128] = full((128, 128), 5, f16)
        if form == 2:
            for n in range(2):
                c[i:i+128, j:j+128] = product(a, b, i, j, 128, 128) + c[i:i+128, j:j+128]
        else:
            c[i:i+128, j:j+128] = product(a, b, i, j, 128, 128) + c[i:i+128, j:j+128]

@kernel
def experts(a: In[f16, 2], b: In[f16, 3], choices: In[i32, 2], rest: In[f16, 3], c: Out[f16, 3]):
    _, M, N = c.shape
    require(a.shape[0] == M, b.shape[1] == a.shape[1], b.shape[2] == N)
    for i in grid(range(0, M, 128), threads=256):
        for n in range(c.shape[0]):
            e = choices[i // 128, n]
            check(e < b.shape[0])
            if e >= 0:
                c[n, i:i+128, 0:128] = product(a, b.at[e], i, 0, 128, 128) + rest[e, i:i+128, 0:128]

@kernel
def banded(a: In[f16, 2], b: In[f16, 2], c: Out[f16, 2], origin: Const, late: u64):
    M, N = c.shape
    require(a.shape[0] == M, b.shape == (a.shape[1], N))
    for i, j in grid(range(0, M, 64), range(0, N, 64), threads=128):
        rows, columns = (i + arange(64))[:, None], (j + arange(64))[None, :]
        t = where(rows - origin >= columns, product(a, b, i, j, 64, 64), -1)
        t = where(columns + 70 < rows, -2, t)
        c[i:i+64, j:j+64] = where(rows + i64(late) > columns, t, -3)
""")


def integers(*shape, dtype=np.float16):
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(dtype)


def operands(m, n, k):
    """Their rows are aligned, as the stages need."""
    return integers(m, k + -k % 8)[:, :k], integers(k, n + -n % 8)[:, :n]


def rows_for_rounds(device, rows):
    """With two blocks abreast, more than the device runs at a time."""
    return rows * (70 if device.is_gpu else 2) + 5


def schedule(kernel, *arguments, **constants):
    return str(kernel.explain_for("cuda:sm_90a", *arguments, **constants))


def check_layer(device, rest, m, n, k=24, margin=8, order="C", **constants):
    """`rest` may be smaller than the output. Returns whether it goes through the stage."""
    a, b = operands(m, n, k)
    bias, scale = integers(n - 3), integers(m, dtype=np.float32)
    outer = np.full((m + 2 * margin, n + 2 * margin), FILL, rest.dtype, order)
    expected, inside = outer.copy(), np.s_[margin:-margin, margin:-margin]
    t = np.maximum(a.astype(np.float32) @ b + np.pad(bias, (0, 3)), 0) * scale[:, None]
    padded = np.pad(rest, [(0, m), (constants.get("shift", 0), n)])[:m, :n]
    expected[inside] = np.clip(t + padded, -128, 127) if rest.dtype == np.int8 else t + padded
    arguments = a, b, bias, scale, rest, outer[inside]
    device.run(MODULE.layer, *arguments, **constants)
    np.testing.assert_array_equal(outer, expected)
    return REFILLED in schedule(MODULE.layer, *arguments, **constants)


@pytest.mark.parametrize("missing", [16, 11])
@pytest.mark.parametrize(
    "bm, bn, dtype",
    [
        (128, 256, np.float16),
        (128, 192, np.float16),
        (128, 128, np.int8),
        (64, 64, np.float32),
        (64, 48, np.float16),
    ],
)
def test_a_residual_goes_through_the_stage_of_the_output(device, bm, bn, dtype, missing):
    m, n = rows_for_rounds(device, bm), 2 * bn - 8
    rest = integers(m - 2, 2 * bn - missing, dtype=dtype)
    assert check_layer(device, rest, m, n, margin=3, BM=bm, BN=bn)


@pytest.mark.parametrize("columns", [1, 7, 9, 129])
def test_a_residual_may_end_inside_its_first_vectors(device, columns):
    rest = integers(140, 135)[:, 1 : 1 + columns]
    assert check_layer(device, rest, 140, 200, BN=128)


@pytest.mark.parametrize("rows, is_refilled", [(136, True), (133, False)])
def test_columns_are_refilled_only_where_they_are_aligned(device, rows, is_refilled):
    rest = integers(200, rows).T
    assert check_layer(device, rest, 136, 200, order="F", BN=128) == is_refilled


def test_a_residual_that_starts_inside_the_tile_is_loaded_directly(device):
    assert not check_layer(device, integers(140, 200), 140, 200, BN=128, shift=3)


@pytest.mark.parametrize("n", [256, 251])
@pytest.mark.parametrize("form", ["once", "after another store", "twice"])
def test_an_output_may_be_updated_in_place(device, n, form):
    m = rows_for_rounds(device, 128)
    (a, b), c = operands(m, n, 24), integers(m, n)
    t = a.astype(np.float32) @ b
    results = {"once": t + c, "after another store": t + 5, "twice": 2 * t + c}
    number = list(results).index(form)
    device.run(MODULE.update, a, b, c, form=number)
    np.testing.assert_array_equal(c, results[form])
    assert (REFILLED in schedule(MODULE.update, a, b, c, form=number)) == (form == "once")


def test_a_block_may_have_several_residuals_or_none_or_fault(device):
    a, b, rest = integers(300, 24), integers(3, 24, 120), integers(3, 300, 120)
    choices = np.array([[2, 0, -1], [-1, -1, -1], [1, -1, 2]], np.int32)
    c = np.full((3, 300, 120), FILL, np.float16)
    expected = c.copy()
    for (block, n), e in np.ndenumerate(choices):
        if e >= 0:
            rows = np.s_[128 * block : 128 * block + 128]
            expected[n, rows] = a[rows].astype(np.float32) @ b[e] + rest[e, rows]
    assert REFILLED in schedule(MODULE.experts, a, b, choices, rest, c)
    device.run(MODULE.experts, a, b, choices, rest, c)
    np.testing.assert_array_equal(c, expected)

    choices[0, 1] = 3
    with pytest.raises(tb.Error) as error:
        device.run(MODULE.experts, a, b, choices, rest, c)
    assert error.value.code == "fault"


def test_vectors_are_loaded_ahead_of_the_loop():
    (a, b), c = operands(128, 256, 64), integers(128, 256)
    text = schedule(MODULE.layer, a, b, integers(256), integers(128, dtype=np.float32), c, c.copy())
    assert text.index(": load bias: ") < text.index(": load scale: ") < text.index(": load a: ")


@pytest.mark.parametrize("origin", [0, 63, -65, 2**40, -(2**40)])
@pytest.mark.parametrize("late", [20, 2**63 - 100])
def test_a_mask_may_leave_a_block_whole_or_empty_or_neither(device, origin, late):
    """`late` is data, so its sum wraps round in the lower rows."""
    (a, b), c = operands(250, 180, 16), np.zeros((250, 180), np.float16)
    device.run(MODULE.banded, a, b, c, origin=origin, late=late)
    rows, columns = np.ogrid[:250, :180]
    t = np.where(rows - origin >= columns, a.astype(np.float32) @ b, -1)
    t = np.where(columns + 70 < rows, -2, t)
    np.testing.assert_array_equal(c, np.where(rows + late > columns, t, -3))


@pytest.mark.parametrize(
    "form, exact, floor",
    [
        ("1 + erf(t)", lambda t: math.erfc(-t), 2e-7),
        ("tanh(t) + 1", lambda t: 1 + math.tanh(t), 2e-7),
        ("t * sigmoid(t)", lambda t: t / (1 + math.exp(-t)) if t > -88.7 else t * 0, 0),
        ("erf(t) * (1 + erf(t))", lambda t: math.erf(t) * math.erfc(-t), 2e-7),
    ],
)
@pytest.mark.parametrize("dtype, unit", [(np.float16, 2**-11), (ml_dtypes.bfloat16, 2**-8)])
def test_an_activation_that_is_narrowed_loses_little_more_than_its_rounding(
    device, form, exact, floor, dtype, unit
):
    kernel = tb.compile(f"""
@kernel
def k(x: In[f32, 1], y: Out[Float, 1]):
    for i in grid(range(0, x.shape[0], 256)):
        t = x[i:i+256]
        y[i:i+256] = {form}
""").k
    sizes = [
        *np.geomspace(1e-30, 88, 500),
        *np.linspace(0, 6, 3000),
        88.5,
        100,
        6e4,
        np.inf,
        np.nan,
    ]
    x = np.float32([*sizes, *np.negative(sizes)])
    y = np.zeros((x.size, 2), np.uint8).view(dtype)[:, 0]
    device.run(kernel, x, y)
    least = float(ml_dtypes.finfo(dtype).smallest_subnormal)
    expected = [exact(float(value)) for value in x]
    np.testing.assert_allclose(np.float64(y), expected, rtol=unit + 4e-5, atol=floor + least)
