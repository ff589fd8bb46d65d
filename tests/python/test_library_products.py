"""The shipped kernels that multiply matrices, against NumPy."""

import math

import ml_dtypes
import numpy as np
import pytest
from language_cases import DTYPES, assert_close, assert_equal, normal, refusal
from library_cases import TOLERANCES, result, softmax, wide

import tilebound as tb

SMALL_TILE = {"BM": 32, "BN": 32, "BK": 16}


def half(*shape, seed=0):
    return normal(*shape, dtype=np.float16, seed=seed)


def check_product(device, name, want, *inputs, **named):
    got = result(device, name, *inputs, shape=want.shape, dtype=np.float32, **named)
    assert_close(got, want, 1e-4)


@pytest.mark.parametrize("name", ["f16", "f64", "i8"])
@pytest.mark.parametrize("m, n, k", [(35, 40, 33), (3, 2, 0)])
def test_matmul(device, name, m, n, k):
    a, b = ((normal(*shape) * 4).astype(DTYPES[name]) for shape in [(m, k), (k, n)])
    got = result(device, "matmul", a, b, shape=(m, n), dtype=np.float64, **SMALL_TILE)
    assert_close(got, wide(a) @ wide(b), 1e-4 if name == "f16" else 1e-12)


def test_matmul_with_its_default_tile(device):
    a, b = half(130, 70), half(70, 9)
    check_product(device, "matmul", wide(a) @ wide(b), a, b)


def test_batched_matmul(device):
    a, b = half(3, 35, 20), half(3, 20, 9)
    check_product(device, "batched_matmul", wide(a) @ wide(b), a, b, **SMALL_TILE)


def test_matmul_with_bias_and_activation(device):
    a, b, bias = half(35, 20), half(20, 41), normal(41)
    t = wide(a) @ wide(b) + bias
    gelu = t * (1 + np.vectorize(math.erf)(t / 2**0.5)) / 2
    for want, activation in [(t, {}), (t.clip(0), {"relu": True}), (gelu, {"gelu": True})]:
        check_product(device, "matmul_bias", want, a, b, bias, **activation, **SMALL_TILE)


@pytest.mark.parametrize("k, splits", [(203, 3), (20, 8), (0, 2), (1200, 0), (300, 18)])
def test_split_k_matmul(device, k, splits):
    a, b = half(9, k), half(k, 41)
    check_product(device, "split_k_matmul", wide(a) @ wide(b), a, b, splits=splits, **SMALL_TILE)


def test_grouped_matmul(device):
    a, b, starts = half(110, 20), half(4, 20, 41), np.int32([0, 3, 3, 100, 110])
    want = np.einsum("mk,mkn->mn", wide(a), wide(b).repeat(np.diff(starts), 0))
    check_product(device, "grouped_matmul", want, a, b, starts, **SMALL_TILE)
    refusal("fault", check_product, device, "grouped_matmul", want, a, b, starts + 1, **SMALL_TILE)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.uint64])
@pytest.mark.parametrize("sizes", [[], [64, 32, 0], [31, 33, 1, 65], [1] * 40, [0, 0, 97, 0]])
def test_grouped_matmul_covers_groups_of_any_size(device, sizes, dtype):
    a, b = half(sum(sizes), 20), half(len(sizes), 20, 41)
    want = np.einsum("mk,mkn->mn", wide(a), wide(b).repeat(np.int64(sizes), 0))
    starts = np.cumsum([0, *sizes]).astype(dtype)
    check_product(device, "grouped_matmul", want, a, b, starts, BM=32, BN=32, BK=32)


def test_grouped_matmul_leaves_the_rows_of_no_group(device):
    a, b, out = half(140, 20), half(3, 20, 41), np.full((140, 41), 7, np.float32)
    want = wide(out)
    want[40:64], want[64:70] = wide(a[40:64]) @ wide(b[0]), wide(a[64:70]) @ wide(b[2])
    device.run(tb.kernels.grouped_matmul, a, b, np.int32([40, 64, 64, 70]), out, **SMALL_TILE)
    assert_close(out, want, 1e-4)


@pytest.mark.parametrize("stride, padding", [(1, 1), (2, 0)])
@pytest.mark.parametrize("images, width", [(2, 37), (33, 2), (7, 9)])
def test_conv2d(device, stride, padding, images, width):
    x, w = half(images, 4, width, 19), half(3, 2, 19, 10)
    padded = np.pad(wide(x), [(0, 0), (padding, padding), (padding, padding), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (1, 2))
    want = np.einsum("nhwcrs,rscf->nhwf", windows[:, ::stride, ::stride], wide(w))
    check_product(device, "conv2d", want, x, w, stride=stride, padding=padding, **SMALL_TILE)


@pytest.mark.parametrize(
    "images, side, channels, stride, patch",
    [
        (32, 28, 128, 1, "8,4,4"),
        (31, 29, 125, 1, "32,2,2"),
        (1, 225, 128, 1, "1,8,16"),
        (32, 56, 128, 2, "8,4,4"),
    ],
)
def test_conv2d_fills_its_tiles_and_keeps_the_copy_engine(images, side, channels, stride, patch):
    x = np.zeros((images, side, side, channels), np.float16)
    w = np.zeros((3, 3, channels, 127), np.float16)
    out = np.zeros((images, (side - 1) // stride + 1, (side - 1) // stride + 1, 127), np.float16)
    report = tb.kernels.conv2d.explain_for("cuda:sm_90a", x, w, out, stride=stride, padding=1)
    assert str(report).count("filled by the copy engine") == 2
    assert f'f16[{patch},64] "patch"' in report.emit("ir")


def attention(q, k, v, causal=False):
    """Over (..., head, token, width)."""
    k, v = (wide(t).repeat(q.shape[-3] // t.shape[-3], -3) for t in (k, v))
    scores = wide(q) @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5
    return softmax(np.where(np.tri(*scores.shape[-2:]) if causal else 1, scores, -np.inf)) @ v


@pytest.mark.parametrize("name, causal", [("f32", False), ("f16", True), ("f64", True)])
def test_attention_with_grouped_heads(device, name, causal):
    q = normal(1, 4, 70, 24, dtype=DTYPES[name])
    k, v = (normal(1, 2, 75, 24, dtype=DTYPES[name], seed=seed) for seed in (1, 2))
    got = result(device, "attention", q, k, v, causal=causal)
    assert_close(got, attention(q, k, v, causal), TOLERANCES[name])


def test_packed_attention(device):
    q, k, v, starts = (
        half(80, 2, 24),
        half(80, 1, 24),
        half(80, 1, 24, seed=1),
        np.int32([0, 5, 5, 80]),
    )
    got = result(device, "packed_attention", q, k, v, starts, longest=75, causal=True)
    for part in (slice(0, 5), slice(5, 80)):
        want = attention(*(t[part].swapaxes(0, 1) for t in (q, k, v)), causal=True)
        assert_close(got[part], want.swapaxes(0, 1), TOLERANCES["f16"])
    refusal("fault", result, device, "packed_attention", q, k, v, starts, longest=74, causal=True)


def test_paged_attention(device):
    q, k, v = half(3, 6, 24), half(5, 12, 2, 24), half(5, 12, 2, 24, seed=1)
    pages, lengths = np.int32([[4, 0, 2], [1, -1, -1], [-1, -1, -1]]), np.int32([29, 12, 0])
    k[2, 5:] = v[2, 5:] = np.nan
    got = result(device, "paged_attention", q, k, v, pages, lengths)
    for b in (0, 1):
        cached = (t[pages[b]].reshape(-1, 2, 24)[: lengths[b]].swapaxes(0, 1) for t in (k, v))
        assert_close(got[b], attention(q[b, :, None], *cached)[:, 0], TOLERANCES["f16"])
    assert not got[2].any()
    refusal("fault", result, device, "paged_attention", q, k, v, pages, lengths + 1)


def test_paged_attention_splits_long_sequences(device):
    q, k, v = half(2, 2, 16), half(25, 64, 1, 16), half(25, 64, 1, 16, seed=1)
    pages, lengths = np.int32([range(25), range(24, -1, -1)]), np.int32([1590, 70])
    got = result(device, "paged_attention", q, k, v, pages, lengths)
    for b in (0, 1):
        cached = (t[pages[b]].reshape(1, -1, 16)[:, : lengths[b]] for t in (k, v))
        assert_close(got[b], attention(q[b, :, None], *cached)[:, 0], TOLERANCES["f16"])


def decode(storage, dtype, shape):
    codes = np.stack([storage & 15, storage >> 4], -1).reshape(shape)
    if dtype == "f4e2m1":
        return wide(codes.view(ml_dtypes.float4_e2m1fn))
    return wide(codes if dtype == "u4" else codes ^ 8) - 8


@pytest.mark.parametrize("dtype", ["i4", "u4", "f4e2m1"])
def test_4_bit_weights(device, dtype):
    w, a, group = normal(70, 150), half(5, 150), 32
    w[3, :group] = 0
    storage, scales = np.zeros(w.size // 2, np.uint8), np.zeros((70, 5), np.float16)
    restored, product = np.zeros_like(w), np.zeros((5, 70), np.float32)
    with device.place(w, a, storage, scales, restored, product) as placed:
        codes = tb.packed(placed[2], dtype, w.shape)
        tb.kernels.quantize.on(device.name)(placed[0], codes, placed[3], group=group)
        tb.kernels.dequantize.on(device.name)(codes, placed[3], placed[4], group=group)
        tb.kernels.w4a16_matmul.on(device.name)(placed[1], codes, placed[3], placed[5], group=group)

    levels = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6] if dtype == "f4e2m1" else range(8))
    largest = np.maximum.reduceat(abs(w), range(0, 150, group), 1)
    assert_close(scales, largest / levels[-1], 1e-3)
    scale = wide(scales).repeat(group, 1)[:, :150]
    assert_equal(restored, decode(storage, dtype, w.shape) * scale)
    least_error = abs(abs(w)[..., None] - scale[..., None] * levels).min(-1)
    assert_close(abs(restored - w), least_error)
    assert_close(product, wide(a) @ wide(restored).T, 1e-4)
