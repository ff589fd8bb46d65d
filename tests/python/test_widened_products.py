"""Products whose weights are decoded from narrower codes, and the teams that share their trips."""

import ml_dtypes
import numpy as np
import pytest

import tilebound as tb

bf16 = ml_dtypes.bfloat16
DEVICES = ["sim:cuda", "sim:sm_80", "sim:hip", "cuda:0"]
PACKED = ["i4", "u4", "f4e2m1"]

MODULE = tb.compile("""
@kernel
def linear(a: In[Float, 2], codes: In[Any, 2], scales: In[Float, 2], out: InOut[f32, 2],
           BM: Const = 16, BN: Const = 64, BK: Const = 128, threads: Const = 256):
    M, K = a.shape
    N = codes.shape[0]
    require(codes.shape[1] == K, out.shape == (M, N), scales.shape == (N, cdiv(K, BK)))
    for i, j in grid(range(0, M, BM), range(0, N, BN), threads=threads):
        acc = out[i:i+BM, j:j+BN]
        for k in range(0, K, BK):
            w = scales[j:j+BN, k // BK][:, None] * codes[j:j+BN, k:k+BK].astype(a.dtype)
            acc += a[i:i+BM, k:k+BK] @ w.T
        out[i:i+BM, j:j+BN] = acc

@kernel
def gated(a: In[f16, 2], up: In[u4, 2], gate: In[u4, 2], points: In[u4, 1], out: Out[f32, 2]):
    M, K = a.shape
    N = up.shape[0]
    require(up.shape[1] == K, gate.shape == (N, K), out.shape == (M, N), points.shape[0] == N)
    for i, j in grid(range(0, M, 8), range(0, N, 32)):
        first = zeros((32, 8), f32)
        second = zeros((32, 8), f32)
        for k in range(0, K, 64):
            x = a[i:i+8, k:k+64].T
            first += f16(up[j:j+32, k:k+64] - points[j:j+32][:, None]) @ x
            second -= f16(gate[j:j+32, k:k+64] - 8) @ x
        out[i:i+8, j:j+32] = (first * maximum(second, 0)).T

@kernel
def not_a_sum(a: In[f16, 2], codes: In[i4, 2], out: Out[f32, 2], how: Const):
    K = a.shape[1]
    require(a.shape[0] == 16, codes.shape == (32, K), out.shape == (16, 32), K % 64 == 0)
    for _ in grid(1):
        acc = zeros((16, 32), f32)
        for k in range(0, K, 64):
            product = a[:, k:k+64] @ f16(codes[:, k:k+64]).T
            if how == 0:
                acc = acc * 0.5 + product
            elif how == 1:
                acc = product - acc
            elif how == 2:
                acc = acc + product + acc
            else:
                acc += product - max(product, axis=1)[:, None]
        out[:, :] = acc

@kernel
def decode(codes: In[Any, 1], factors: In[Float, 1], out: Out[Float, 2]):
    require(codes.shape[0] == 512, factors.shape[0] == 512, out.shape == (7, 512))
    for _ in grid(1):
        code, factor = codes[:], factors[:]
        out[0] = code
        out[1] = code.astype(out.dtype) * factor
        out[2] = factor - (code - 8).astype(out.dtype)
        out[3] = (f32(code) + 250) * f32(factor)
        out[4] = f32(u8(i32(code) - 3)) + f32(factor)
        out[5] = f32(code) * 0.015625
        out[6] = (f32(code) - 8) * 3
""")


def random_codes(dtype, shape, seed=0, pitch=None):
    """Their bytes, with rows `pitch` codes apart, and their values."""
    rows, columns = shape
    bits = np.random.default_rng(seed).integers(0, 16, (rows, pitch or columns), np.uint8)
    values = {
        "i4": (bits ^ 8) - 8.0,
        "u4": bits.astype(float),
        "f4e2m1": bits.view(ml_dtypes.float4_e2m1fn).astype(float),
    }[dtype]
    return (bits[:, ::2] | bits[:, 1::2] << 4).ravel(), values[:, :columns]


def whole_numbers(shape, dtype):
    """So that every sum is exact, in any order."""
    return np.random.default_rng(1).integers(-4, 5, shape).astype(dtype)


def check_linear(device, dtype, element, m, n, k, pitch=None, **tile):
    depth = tile.get("BK", 128)
    storage, values = random_codes(dtype, (n, k), pitch=pitch)
    a = whole_numbers((m, pitch or k), element)[:, :k]
    scales = whole_numbers((n, -(-k // depth)), element)
    out = whole_numbers((m, n), np.float32)
    want = out + a.astype(float) @ (values * scales.astype(float).repeat(depth, 1)[:, :k]).T
    with device.place(a, storage, scales, out) as (a, storage, scales, placed):
        codes = tb.packed(storage, dtype, (n, k), strides=(pitch or k, 1))
        MODULE.linear.on(device.name)(a, codes, scales, placed, **tile)
    np.testing.assert_array_equal(out, want)


@pytest.mark.parametrize("dtype", PACKED)
@pytest.mark.parametrize("element", [np.float16, bf16])
def test_each_code_and_float(device, dtype, element):
    check_linear(device, dtype, element, 3, 70, 5 * 128 + 32)


@pytest.mark.parametrize(
    ("m", "n", "k", "options"),
    [
        (16, 64, 0, {}),
        (1, 520, 128, {}),
        (16, 32, 13 * 64, {"BN": 32, "BK": 64, "threads": 128}),
        (40, 24, 7 * 32, {"BM": 32, "BN": 8, "BK": 32}),
        (64, 64, 256, {"BM": 64}),
        (5, 64, 250, {"pitch": 256}),
        (5, 64, 251, {"pitch": 256}),
        (5, 64, 250, {}),
    ],
)
def test_shapes(device, m, n, k, options):
    check_linear(device, "u4", bf16, m, n, k, **options)


def test_two_sums_with_the_weights_on_the_left(device):
    a, out = whole_numbers((9, 384), np.float16), np.zeros((9, 40), np.float32)
    (up, ups), (gate, gates) = random_codes("u4", (40, 384)), random_codes("u4", (40, 384), 1)
    points, zeros = random_codes("u4", (1, 40), 2)
    with device.place(a, up, gate, points, out) as (x, up, gate, points, placed):
        weights = [tb.packed(each, "u4", (40, 384)) for each in (up, gate)]
        MODULE.gated.on(device.name)(x, *weights, tb.packed(points, "u4", (40,)), placed)
    want = (a @ (ups - zeros.T).T) * np.maximum(a @ (8 - gates).T, 0)
    np.testing.assert_array_equal(out, want)


@pytest.mark.parametrize(
    ("how", "step"),
    [
        (0, lambda acc, product: acc * 0.5 + product),
        (1, lambda acc, product: product - acc),
        (2, lambda acc, product: 2 * acc + product),
        (3, lambda acc, product: acc + product - product.max(1)[:, None]),
    ],
)
def test_loops_that_teams_cannot_share(device, how, step):
    a, out = whole_numbers((16, 384), np.float16), np.zeros((16, 32), np.float32)
    storage, values = random_codes("i4", (32, 384))
    with device.place(a, storage, out) as (x, storage, placed):
        MODULE.not_a_sum.on(device.name)(x, tb.packed(storage, "i4", (32, 384)), placed, how)
    want = 0
    for k in range(0, 384, 64):
        want = step(want, a[:, k : k + 64] @ values[:, k : k + 64].T)
    np.testing.assert_array_equal(out, want)


@pytest.mark.parametrize("dtype", PACKED)
@pytest.mark.parametrize("element", [np.float16, bf16])
def test_pairs_have_the_bits_of_single_codes(device, dtype, element):
    storage, _ = random_codes(dtype, (1, 512))
    factors = np.random.default_rng(2).integers(0, 1 << 16, 512, np.uint16)
    factors[:96] = np.repeat([0, 0x8000, 1, 0x807F, 0x7BFF, 0x7F7F], 16)
    got, want = np.zeros((2, 7, 512), element)
    MODULE.decode.on("debug")(tb.packed(storage, dtype, (512,)), factors.view(element), want)
    with device.place(storage, factors.view(element), got) as (storage, factors, placed):
        MODULE.decode.on(device.name)(tb.packed(storage, dtype, (512,)), factors, placed)
    is_number = ~np.isnan(want.astype(np.float32))
    np.testing.assert_array_equal(np.isnan(got.astype(np.float32)), ~is_number)
    np.testing.assert_array_equal(got.view(np.uint16)[is_number], want.view(np.uint16)[is_number])
