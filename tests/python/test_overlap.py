"""Loops whose second product is put off for a trip, in integers that every sum holds exactly."""

import numpy as np
import pytest

import tilebound as tb

DEVICES = ["sim:cuda", "cuda:0"]
KEYS = WIDTH = 32

SOURCE = """
@kernel
def chain(q: In[f16, 2], k: In[f16, 2], v: In[f16, 2], fades: In[f32, 2], o: Out[f32, 2],
          reach: Index, scale: f32):
    T = k.shape[0]
    require(q.shape[1] == 32, k.shape[1] == 32, v.shape == k.shape, o.shape == q.shape)
    require(fades.shape[0] == q.shape[0])
    for i in grid(range(0, q.shape[0], 128)):
        rows = q[i:i+128, 0:32]
        acc = full((128, 32), 1, f32)
        total = zeros((128,), f32)
        last = i + reach
        for j in {trips}:
            s = rows @ k[j:j+32, 0:32].T * scale
            s = where((j + arange(32))[None, :] <= (last + arange(128))[:, None], s, -inf)
            p = maximum(s - maximum(max(s, axis=1), -64)[:, None], -99)
            total += sum(p, axis=1)
            acc = {addend} + f16(p) @ v[j:j+32, 0:32]
            {step}
        o[i:i+128, 0:32] = acc + total[:, None]
"""
BY_ROW = "acc * pad(fades[i:i+128, j // 32], 1)[:, None]"
ADDENDS = {
    BY_ROW: lambda acc, fade: acc * fade[:, None],
    "pad(fades[i:i+128, j // 32], 1)[:, None] * acc": lambda acc, fade: acc * fade[:, None],
    "acc * fades[0, j // 32]": lambda acc, fade: acc * fade[0],
    "acc * pad(fades[0:32, j // 32], 0)[None, :]": lambda acc, fade: acc * fade[:32],
    "acc": lambda acc, fade: acc,
}


def check(device, addend=BY_ROW, tokens=256, reach=256, scale=1, falls=False, drift=0, flip=False):
    rng = np.random.default_rng(0)
    q, k, v = (np.float16(rng.integers(-1, 2, (rows, WIDTH))) for rows in (200, tokens, tokens))
    if flip:
        k, v = k[::-1], v[::-1]
    starts = range(0, tokens, KEYS)
    # Most waves have only factors of 1 in a trip, and some have one other.
    fades = np.float32(rng.choice([1, 2, -1, 0], (200, len(starts)), p=[0.97, 0.01, 0.01, 0.01]))
    fades[0, 2::3] = 2
    kernel = tb.compile(
        SOURCE.format(
            addend=addend,
            trips="range((T - 1) // 32 * 32, -1, -32)" if falls else "range(0, T, 32)",
            step=f"last += {drift}" if drift else "",
        )
    ).chain
    o = np.zeros(q.shape, np.float32)
    arguments = q, k, v, fades, o, reach, scale
    assert "during the next trip" in str(kernel.explain_for("cuda:sm_90a", *arguments))
    device.run(kernel, *arguments)

    acc, total = np.ones(q.shape), np.zeros(len(q))
    for trip, j in enumerate(starts[::-1] if falls else starts):
        s = np.float64(q) @ np.float64(k[j : j + KEYS]).T * scale
        s = np.where(np.tri(*s.shape, reach + trip * drift - j), s, -np.inf)
        p = np.maximum(s - np.maximum(s.max(1), -64)[:, None], -99)
        total += p.sum(1)
        acc = ADDENDS[addend](acc, fades[:, j // KEYS]) + p @ np.float64(v[j : j + KEYS])
    np.testing.assert_array_equal(o, acc + total[:, None])


@pytest.mark.parametrize("addend", ADDENDS)
def test_sums_are_rescaled_before_the_next_product(device, addend):
    check(device, addend)


@pytest.mark.parametrize("tokens", [20, 64, 250, 256])
@pytest.mark.parametrize("reach, falls", [(94, False), (95, False), (95, True), (256, True)])
def test_masks_and_edges_may_come_in_any_trip(device, tokens, reach, falls):
    check(device, tokens=tokens, reach=reach, falls=falls)


def test_a_mask_may_follow_a_carried_scalar(device):
    check(device, reach=300, drift=-40)


def test_a_negative_scale_is_applied_in_every_trip(device):
    check(device, scale=-2)


def test_operands_that_the_copy_engine_cannot_follow(device):
    check(device, flip=True)
