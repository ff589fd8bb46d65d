"""Long packed rows at every offset in a vector, which GPUs move in aligned vectors all the same."""

import numpy as np
import pytest

import tilebound as tb

DEVICES = ["sim:cuda", "sim:hip", "cuda:0"]

MODULE = tb.compile("""
@kernel
def store(x: In[u8, 2], y: Out[u4, 2], shift: Index, R: Const, C: Const):
    for _ in grid(1):
        y[0:R, shift:shift+C] = x[0:R, 0:C]

@kernel
def store_transposed(x: In[u8, 2], y: Out[u4, 2], shift: Index, R: Const, C: Const):
    for _ in grid(1):
        y[0:R, shift:shift+C] = x[0:C, 0:R].T

@kernel
def load(x: In[u4, 1], y: Out[Any, 1], shift: Index):
    for i in grid(range(0, y.shape[0], 1024)):
        y[i:i+1024] = pad(x[i+shift:i+shift+1024], 0)
""")


def random_codes(*shape):
    return np.random.default_rng(shape).integers(0, 16, shape, np.uint8)


def packed(codes):
    return codes[::2] | codes[1::2] << 4


def unpacked(storage):
    return np.stack([storage & 15, storage >> 4], -1).ravel()


@pytest.mark.parametrize(
    ("name", "rows", "columns", "tile"),
    [
        ("store", 1, 1001, (1, 1024)),
        ("store", 7, 127, (8, 128)),
        ("store", 3, 65, (3, 65)),
        ("store", 4, 9, (4, 64)),
        ("store_transposed", 33, 99, (32, 128)),
    ],
)
def test_a_store_keeps_every_other_half_byte(device, name, rows, columns, tile):
    x = random_codes(*tile)
    for offset, shift in [(0, 0), (1, 0), (31, -3), (14, 2), (7, 37)]:
        want = random_codes((offset + rows * columns + 33) // 2 * 2)
        storage = packed(want)
        given = x if name == "store" else x.T.copy()
        with device.place(given, storage) as (given, placed):
            y = tb.packed(placed, "u4", (rows, columns), offset=offset)
            getattr(MODULE, name).on(device.name)(given, y, shift, *tile)
        view = want[offset : offset + rows * columns].reshape(rows, columns)
        for lane in range(max(-shift, 0), min(tile[1], columns - shift)):
            view[: tile[0], shift + lane] = x[:rows, lane]
        np.testing.assert_array_equal(unpacked(storage), want)


@pytest.mark.parametrize("dtype", ["u4", "f32"])
def test_a_load_at_any_half_byte(device, dtype):
    codes, length = random_codes(2200), 2047
    for offset, shift in [(0, 0), (1, 0), (9, -9), (30, 45), (16, 1)]:
        out = np.zeros(1024, np.uint8) if dtype == "u4" else np.zeros(length, np.float32)
        with device.place(packed(codes), out) as (storage, y):
            y = tb.packed(y, "u4", (length,)) if dtype == "u4" else y
            x = tb.packed(storage, "u4", (2000,), offset=offset)
            MODULE.load.on(device.name)(x, y, shift)
        want = np.pad(codes[offset : offset + 2000], 100)[100 + shift :][:length]
        np.testing.assert_array_equal(unpacked(out)[:length] if dtype == "u4" else out, want)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_groups_of_an_odd_row(device, dtype):
    codes, out = random_codes(3 * 2501 + 1), np.zeros((3, 2501), dtype)
    scales = random_codes(3, 20).astype(dtype)
    with device.place(packed(codes), scales, out) as (storage, *placed):
        tb.kernels.dequantize.on(device.name)(
            tb.packed(storage, "u4", out.shape, offset=1), *placed
        )
    want = (codes[1:].reshape(out.shape) - 8.0) * scales.repeat(128, 1)[:, :2501]
    np.testing.assert_array_equal(out, want)


def test_odd_rows_move_in_vectors():
    x = np.zeros((8, 128), np.uint8)
    y = tb.packed(np.zeros(512, np.uint8), "u4", (7, 127), offset=1)
    report = str(MODULE.store.explain_for("sim:wave32", x, y, 0, 8, 128))
    assert "store y: 16 bytes at a time" in report
