"""Results on the paths that a GPU's schedule picks by size and alignment."""

import numpy as np
import pytest

import tilebound as tb

GUARD = 77


def rows_at(offset, values, stride):
    """A copy of `values` that starts `offset` elements into guarded memory."""
    memory = np.full(offset + len(values) * stride + 32, GUARD, values.dtype)
    view = memory[offset : offset + len(values) * stride].reshape(-1, stride)[:, : values.shape[1]]
    view[...] = values
    return memory, view


ODD_ROWS = """
@kernel
def k(x: In[Any, 2], w: In[Any, 2], y: Out[Any, 2], totals: Out[i64, 1], W: Const, shift: Index):
    for r in grid(x.shape[0]):
        v = x[r, shift:shift+W] + w[0, shift:shift+W] + arange(W) % 3
        y[r, shift:shift+W] = v
        totals[r] = sum(i64(v))
"""


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32])
@pytest.mark.parametrize("offsets", [(0, 0), (3, 3), (1, 6)], ids=str)
@pytest.mark.parametrize(("length", "width", "shift"), [(2045, 2048, 0), (1101, 1100, -5)])
def test_long_rows_at_every_alignment(device, dtype, offsets, length, width, shift):
    random = np.random.default_rng(0)
    values, weights = (random.integers(-40, 40, (rows, length)).astype(dtype) for rows in (17, 1))
    _, x = rows_at(offsets[0], values, length + 2)
    memory, y = rows_at(offsets[1], np.zeros_like(values), length + 2)
    expected_memory, expected = rows_at(offsets[1], np.zeros_like(values), length + 2)
    totals = np.zeros(17, np.int64)
    device.run(tb.compile(ODD_ROWS).k, x, weights, y, totals, W=width, shift=shift)

    columns = np.arange(min(length, shift + width))
    expected[:, columns] = (values + weights)[:, columns] + (columns - shift) % 3
    np.testing.assert_array_equal(memory, expected_memory)
    np.testing.assert_array_equal(totals, expected.sum(1))


FOLDS = """
@kernel
def k(x: In[i32, 2], sums: Out[i64, 2], peaks: Out[i64, 1], R: Const, C: Const, T: Const):
    for _ in grid(1, threads=T):
        t = x[0:R, 0:C]
        sums[0:R, 0:C] = cumsum(t, axis=0) + cumsum(t, axis=1) + sum(t, axis=0, keepdims=True)
        peaks[0:R] = max(t, axis=1)
"""


@pytest.mark.parametrize(
    ("rows", "columns", "threads"), [(3, 80, 32), (5, 1300, 256), (200, 6, 128)]
)
def test_folds_within_and_across_waves(device, rows, columns, threads):
    x = np.random.default_rng(1).integers(-99, -1, (rows, columns), np.int32)
    sums, peaks = np.zeros(x.shape, np.int64), np.zeros(rows, np.int64)
    device.run(tb.compile(FOLDS).k, x, sums, peaks, R=rows, C=columns, T=threads)
    np.testing.assert_array_equal(sums, x.cumsum(0) + x.cumsum(1) + x.sum(0))
    np.testing.assert_array_equal(peaks, x.max(1))


def test_an_atomic_on_a_small_tile_happens_once_and_every_thread_sees_the_old_value(device):
    counts, out = np.arange(3, dtype=np.int32), np.zeros((3, 512), np.int32)
    kernel = tb.compile("""
@kernel
def k(counts: InOut[i32, 1], out: Out[i32, 2]):
    for _ in grid(1, threads=128):
        out[0:3, 0:512] = counts.at[0:3].atomic_add(10)[:, None] + arange(512)
""").k
    device.run(kernel, counts, out)
    assert counts.tolist() == [10, 11, 12]
    np.testing.assert_array_equal(out, np.arange(3)[:, None] + np.arange(512))


def test_a_shared_tensor_agrees_with_itself_through_every_layout(device):
    x = np.arange(32 * 96, dtype=np.float32).reshape(32, 96)
    out = np.zeros((96, 32), np.float32)
    kernel = tb.compile("""
@kernel
def k(x: In[f32, 2], out: Out[f32, 2]):
    for _ in grid(1, threads=96):
        stage = shared((32, 96), f32)
        stage.at[0:32, 0:96].store(x[0:32, 0:96], layout=layout((32, 96), lambda i, j: (95 - j, i)))
        stage.at[0:32, 5].atomic_max(2000.0)
        out.at[0:96, 0:32].store(stage.T[0:96, 0:32], width=3)
""").k
    device.run(kernel, x, out)
    x[:, 5] = np.maximum(x[:, 5], 2000)
    np.testing.assert_array_equal(out, x.T)


NARROW = """
@kernel
def k(x: In[Any, 1], out: Out[f64, 2]):
    for i in grid(range(0, x.shape[0], 1024)):
        v = x[i:i+1024]
        out[0, i:i+1024] = f16(v)
        out[1, i:i+1024] = bf16(v)
        out[2, i:i+1024] = f8e4m3(v)
        out[3, i:i+1024] = f8e5m2(v)
        out[4, i:i+1024] = f4e2m1(v)
        out[5, i:i+1024] = i4(v)
        out[6, i:i+1024] = u8(v)
        out[7, i:i+1024] = i32(v)
        out[8, i:i+1024] = u64(v)
"""


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_casts_round_like_the_reference_at_ties_and_extremes(device, dtype):
    random = np.random.default_rng(2)
    digits = random.integers(-(2**12), 2**12, 2000) >> random.integers(0, 12, 2000)
    if dtype == np.int64:
        ties = digits << random.integers(0, 50, 2000)
        x = np.concatenate([ties, ties + 1, ties - 1])
    else:
        ties = np.ldexp(digits, random.integers(-30, 12, 2000)).astype(dtype)
        special = np.array([np.nan, np.inf, -np.inf, -0.0, 3e38, -1e20, 1e-40], dtype)
        x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), special])
    kernel = tb.compile(NARROW).k
    out, expected = np.zeros((9, len(x))), np.zeros((9, len(x)))
    device.run(kernel, x, out)
    kernel.on("debug")(x, expected)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(("first", "second"), [(0, 1), (31, 32), (5, 511), (511, 512), (520, 699)])
def test_distinct_finds_a_repeat_in_any_pair_of_tiles(device, first, second):
    kernel = tb.compile("""
@kernel
def k(slots: In[i32, 1], y: Out[i32, 1]):
    require(distinct(slots))
    for i in points(slots.shape[0]):
        y[slots[i]] = 1
""").k
    slots, y = np.arange(700, dtype=np.int32), np.zeros(700, np.int32)
    device.run(kernel, slots, y)
    assert y.all()
    slots[second] = first
    with pytest.raises(tb.Error, match=rf"position\W+{second}\b"):
        device.run(kernel, slots, y)
