"""Masks at the limits of 64 bits, where a careless subtraction would wrap."""

import numpy as np
import pytest

import tilebound as tb

WINDOWS = tb.compile("""
@kernel
def window(x: In[f32, 1], starts: In[i64, 1], out: Out[f32, 2], STEP: Const):
    require(out.shape == (starts.shape[0], 9))
    for r in grid(starts.shape[0]):
        s = starts[r]
        t = x[s:s+8*STEP:STEP]
        out[r, 0:8] = t
        out[r, 8] = sum(t * 0.0 + 1.0)
""")


@pytest.mark.parametrize("step", [1, 3, -1, -2])
def test_a_slice_clips_wherever_it_starts(device, step):
    extremes = [-(2**63), -(2**63) + 5, -(2**32), 2**32, 2**63 - 5, 2**63 - 1]
    starts = np.array([*range(-25, 35), *extremes], np.int64)
    x = np.arange(1, 11, dtype=np.float32)
    out = np.full((len(starts), 9), np.nan, np.float32)
    device.run(WINDOWS.window, x, starts, out, STEP=step)
    for start, row in zip(starts.tolist(), out.tolist(), strict=True):
        lanes = [p + 1 if 0 <= p < 10 else 0 for p in range(start, start + 8 * step, step)]
        assert row == [*lanes, np.count_nonzero(lanes)], start


ROWS = """
@kernel
def k(flat: In[f32, 1], out: Out[f32, 1], rows: Index, n: Index):
    require(0 <= rows < 1000, 0 <= n < 1000, %s)
    for _ in grid(1):
        total = zeros((8,), f32)
        for r in range(rows):
            total += flat.at[r*n:(r+1)*n][0:8]
        out[0] = min(total)
"""


def test_a_moving_view_has_a_steady_edge_once_it_is_known_to_fit(device):
    flat, out = np.arange(1, 16, dtype=np.float32), np.zeros(1, np.float32)
    device.run(tb.compile(ROWS % "flat.shape[0] == rows * n").k, flat, out, 3, 5)
    assert out[0] == 1 + 6 + 11
    with pytest.raises(tb.Error, match="edge moves"):
        device.run(tb.compile(ROWS % "True").k, flat, out, 3, 5)
