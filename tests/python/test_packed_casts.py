"""Casts to f4e2m1, on both sides of every tie."""

import numpy as np

import tilebound as tb

NARROW = tb.compile("""
@kernel
def narrow(x: In[f32, 1], codes: Out[f4e2m1, 1]):
    for i in grid(range(0, x.shape[0], 256)):
        codes[i:i+256] = x[i:i+256]
""").narrow


def test_f4_rounds_to_even_and_saturates(device):
    quarters = np.arange(32, dtype=np.float32) / 4
    sizes = [quarters, np.nextafter(quarters, 9), np.nextafter(quarters, 0), [1e-30, 1e30, np.inf]]
    sizes = np.concatenate(sizes, dtype=np.float32)
    x = np.concatenate([sizes, -sizes, [np.nan, -np.nan]], dtype=np.float32)
    x = np.random.default_rng(0).permutation(np.tile(x, 4))
    storage = np.zeros(x.size // 2, np.uint8)
    with device.place(x, storage) as (placed, codes):
        NARROW.on(device.name)(placed, tb.packed(codes, "f4e2m1", x.shape))

    want = np.zeros(x.size, int)
    for below, tie in enumerate([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5]):
        want += (abs(x) > tie) | (abs(x) == tie) & (below % 2 == 1)
    want = np.where(np.isnan(x), 7, want + 8 * np.signbit(x))
    np.testing.assert_array_equal(np.stack([storage & 15, storage >> 4], -1).ravel(), want)
