"""The shipped kernels against NumPy."""

import math

import numpy as np
import pytest
from language_cases import DTYPES, assert_close, assert_equal, normal, refusal
from library_cases import TOLERANCES, result, softmax, wide

import tilebound as tb

ROWS = [("f32", 3, 1), ("f32", 37, 33), ("f32", 0, 33), ("f32", 2, 40001), ("bf16", 5, 1000)]
ROWS += [("f64", 3, 70), ("f64", 1, 33001), ("bf16", 1, 53249)]


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
@pytest.mark.parametrize("n", [0, 5, 4099])
def test_add(device, dtype, n):
    x, y = (normal(n) * 99).astype(dtype), (normal(n, seed=1) * 99).astype(dtype)
    assert_equal(result(device, "add", x, y), x + y)


@pytest.mark.parametrize("shape", [(1, 1), (64, 128), (67, 131)])
def test_transpose(device, shape):
    x = normal(*shape)
    assert_equal(result(device, "transpose", x, shape=shape[::-1]), x.T)


@pytest.mark.parametrize("name, m, n", ROWS)
def test_softmax(device, name, m, n):
    x = (normal(m, n) * 3 - 50).astype(DTYPES[name])
    x[:, : n // 2] = -np.inf
    assert_close(wide(result(device, "softmax", x)) * n, softmax(wide(x)) * n, TOLERANCES[name])


@pytest.mark.parametrize("name, m, n", ROWS)
def test_norms(device, name, m, n):
    x = (normal(m, n) * 0.01 + 0.02).astype(DTYPES[name])
    w, b = (normal(n, dtype=DTYPES[name], seed=seed) for seed in (1, 2))
    v = wide(x)
    want = v / np.sqrt((v * v).mean(1, keepdims=True) + 1e-6) * wide(w)
    assert_close(result(device, "rmsnorm", x, w), want, TOLERANCES[name])
    d = v - v.mean(1, keepdims=True)
    want = d / np.sqrt((d * d).mean(1, keepdims=True) + 1e-5) * wide(w) + wide(b)
    assert_close(result(device, "layernorm", x, w, b), want, TOLERANCES[name])


@pytest.mark.parametrize("name", ["f16", "f32", "f64"])
def test_activations(device, name):
    x, up = normal(9, 300, dtype=DTYPES[name]) * 3, normal(9, 300, dtype=DTYPES[name], seed=1)
    v, tolerance = wide(x), TOLERANCES[name]
    exact = v * (1 + np.vectorize(math.erf)(v / 2**0.5)) / 2
    assert_close(result(device, "gelu", x), exact, tolerance)
    curve = np.tanh((2 / np.pi) ** 0.5 * (v + 0.044715 * v**3))
    assert_close(result(device, "gelu", x, approximate=True), v * (1 + curve) / 2, tolerance)
    assert_close(result(device, "swiglu", x, up), v / (1 + np.exp(-v)) * wide(up), tolerance)


@pytest.mark.parametrize("name", ["f32", "f64"])
def test_rope_also_in_place(device, name):
    x, angles = normal(2, 3, 37, 40, dtype=DTYPES[name]), normal(37, 20, dtype=DTYPES[name])
    cos, sin = np.cos(angles), np.sin(angles)
    turned = (x[..., :20] + 1j * x[..., 20:]) * (cos + 1j * sin)
    want = np.concatenate([turned.real, turned.imag], -1)
    assert_close(result(device, "rope", x, cos, sin), want, TOLERANCES[name])
    device.run(tb.kernels.rope, x, cos, sin, x)
    assert_close(x, want, TOLERANCES[name])


@pytest.mark.parametrize("width", [3, 2100])
def test_gather(device, width):
    table, ids = normal(6, width), np.int64([5, 0, 5, 2, 1])
    assert_equal(result(device, "gather", table, ids, shape=(5, width)), table[ids])
    refusal("fault", result, device, "gather", table, ids + 1, shape=(5, width))


def test_kv_scatter(device):
    k, v, slots = normal(4, 40), normal(4, 40, seed=1), np.int32([7, -1, 0, 3])
    caches, want = np.zeros((2, 3, 3, 40), np.float32), np.zeros((2, 9, 40), np.float32)
    device.run(tb.kernels.kv_scatter, k, v, slots, *caches)
    want[:, [7, 0, 3]] = np.stack([k, v])[:, [0, 2, 3]]
    assert_equal(caches.reshape(want.shape), want)
    refusal("fault", device.run, tb.kernels.kv_scatter, k, v, np.int32([7, -1, 7, 3]), *caches)


@pytest.mark.parametrize("name, n", [("f32", 10), ("f64", 5001)])
def test_cross_entropy_and_its_gradient(device, name, n):
    logits, scale = normal(4, n, dtype=DTYPES[name]) * 4, normal(4, dtype=DTYPES[name])
    targets, p = np.int64([n - 1, -100, 0, 3]), softmax(wide(logits))
    chosen, counts = np.arange(n) == targets[:, None], targets >= 0
    loss = result(device, "cross_entropy", logits, targets, shape=(4,))
    assert_close(loss, -(np.log(p) * chosen).sum(1), TOLERANCES[name])
    gradient = result(device, "cross_entropy_grad", logits, targets, scale)
    assert_close(gradient, (p - chosen) * (scale * counts)[:, None], TOLERANCES[name])
    refusal("fault", result, device, "cross_entropy", logits, targets + 1, shape=(4,))
    refusal("fault", result, device, "cross_entropy_grad", logits, targets + 1, scale)


def test_histogram(device):
    ids, counts = np.random.default_rng(0).integers(1, 50, 3001, np.uint8), np.ones(50, np.int32)
    device.run(tb.kernels.histogram, ids, counts)
    assert_equal(counts, 1 + np.bincount(ids))
    refusal("fault", device.run, tb.kernels.histogram, ids, counts[:49])


@pytest.mark.parametrize("n", [0, 1, 1100])
def test_prefix_sum(device, n):
    ints, floats = (normal(n) * 2**29).clip(-(2**30), 2**30).astype(np.int32), wide(normal(n))
    assert_equal(
        result(device, "prefix_sum", ints, dtype=np.int64, B=32), ints.cumsum(dtype=np.int64)
    )
    assert_close(result(device, "prefix_sum", floats), floats.cumsum(), 1e-12)


def test_particle_step(device):
    position = np.random.default_rng(0).uniform(0, 2, (301, 3))
    velocity = normal(301, 3, dtype=np.float64) * 20
    v = velocity - [0, 0, 0.981]
    x = position + v * 0.1
    while (outside := (x < 0) | (x > 2)).any():
        x, v = np.where(x > 2, 4 - x, abs(x)), np.where(outside, -v, v)
    device.run(tb.kernels.particle_step, position, velocity, 0.1, box=2.0)
    assert_close(position, x, 1e-13)
    assert_close(velocity, v, 1e-13)
