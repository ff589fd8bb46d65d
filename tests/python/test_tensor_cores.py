"""Products on the tensor cores: every operand form, edge and role, against NumPy in f64."""

import math

import ml_dtypes
import numpy as np
import pytest

import tilebound as tb

bf16 = ml_dtypes.bfloat16
FILL = 77
DEVICES = ["sim:cuda", "sim:sm_80", "sim:hip", "sim:gfx1100", "cuda:0"]

MODULE = tb.compile("""
@kernel
def matmul(a: In[Any, 2], b: In[Any, 2], c: Out[Any, 2], BM: Const = 64, BN: Const = 64,
           BK: Const = 64, stages: Const = 3, group: Const = 2, cluster: Const = 1):
    M, K = a.shape
    N = b.shape[1]
    require(b.shape[0] == K, c.shape == (M, N))
    for i, j in grid(range(0, M, BM), range(0, N, BN), stages=stages, group=group, cluster=cluster):
        acc = zeros((BM, BN), promote(a.dtype, f32) if a.dtype in Float else i32)
        for k in range(0, K, BK):
            if a.dtype == f32:
                acc += dot(a[i:i+BM, k:k+BK], b[k:k+BK, j:j+BN], precision="tf32")
            else:
                acc += a[i:i+BM, k:k+BK] @ b[k:k+BK, j:j+BN]
        c[i:i+BM, j:j+BN] = acc

@kernel
def fused(a: In[f16, 2], b: In[i8, 2], scale: In[f16, 1], c: InOut[f32, 2], top: Out[f32, 1]):
    M, K = a.shape
    N = b.shape[1]
    require(b.shape[0] == K, c.shape == (M, N), scale.shape[0] == N, top.shape[0] == M)
    for i in grid(range(0, M, 64)):
        acc = zeros((64, 32), f32)
        for k in range(0, K, 32):
            acc += f16(a[i:i+64, k:k+32] * 2) @ f16(b[k:k+32, 0:32] * scale[0:32][None, :])
        top[i:i+64] = max(acc, axis=1)
        c[i:i+64, 0:32] += acc

@kernel
def segments(a: In[f16, 2], b: In[f16, 2], ends: In[i32, 1], c: Out[f16, 3]):
    for s in grid(c.shape[0]):
        end = ends[s]
        if end == 0:
            continue
        acc = zeros((64, 32), f32)
        for k in range(0, end, 32):
            rows = a.at[:, :end][0:64, k:k+32]
            check(k < a.shape[1])
            acc += pad(rows, 0) @ pad(b.at[:end, :][k:k+32, 0:32], 0)
        c.at[s, :, 3:][0:64, -3:29] = acc

@kernel
def attend(q: In[Float, 3], k: In[Float, 3], v: In[Float, 3], o: Out[Float, 3],
           BM: Const = 128, BN: Const = 32, window: Const = 1000):
    H, T, _ = q.shape
    D = const(q.shape[2])
    require(k.shape == q.shape, v.shape == q.shape, o.shape == q.shape)
    for h, i in grid(H, range(0, T, BM)):
        rows = q[h, i:i+BM, 0:D]
        top = full((BM,), -1e30, f32)
        total = zeros((BM,), f32)
        acc = zeros((BM, D), f32)
        for j in range(0, min(i + BM, T), BN):
            s = rows @ k[h, j:j+BN, 0:D].T * rsqrt(D)
            behind = (i + arange(BM))[:, None] - (j + arange(BN))[None, :]
            s = where((behind >= 0) & (behind < window), s, -inf)
            new = maximum(top, max(s, axis=1))
            p = exp(s - new[:, None])
            fade = exp(top - new)
            total = total * fade + sum(p, axis=1)
            acc = acc * fade[:, None] + p.astype(v.dtype) @ v[h, j:j+BN, 0:D]
            top = new
        o[h, i:i+BM, 0:D] = acc / total[:, None]
""")


def matrix(rows, columns, dtype, transposed=False, seed=0):
    """Small integers, whose products are exact, in aligned rows amid values that would show."""
    if transposed:
        return matrix(columns, rows, dtype, seed=seed).T
    outer = np.full((rows + 2, columns // 16 * 16 + 32), FILL, dtype)
    view = outer[1 : rows + 1, 16 : 16 + columns]
    view[...] = np.random.default_rng([seed, rows, columns]).integers(0, 4, view.shape)
    if np.dtype(dtype).kind != "u":
        view[::2] = -view[::2]
    return view


def aligned_zeros(rows, columns):
    """Of f16, from the start of a cache line."""
    flat = np.zeros(rows * columns + 64, np.float16)
    return flat[-flat.ctypes.data % 128 // 2 :][: rows * columns].reshape(rows, columns)


def wide(array):
    return array.astype(np.float64)


def check_matmul(device, a, b, out_dtype=np.float32, margin=16, **tiles):
    m, n = a.shape[0], b.shape[1]
    outer = np.full((m + 2, n + 2 * margin), FILL, out_dtype)
    expected = outer.copy()
    expected[1:-1, margin:-margin] = wide(a) @ wide(b)
    device.run(MODULE.matmul, a, b, outer[1:-1, margin:-margin], **tiles)
    np.testing.assert_array_equal(wide(outer), wide(expected))


def schedule(kernel, target, *args, **named):
    return str(kernel.explain_for(target, *args, **named))


@pytest.mark.parametrize("a_transposed", [False, True])
@pytest.mark.parametrize("b_transposed", [False, True])
@pytest.mark.parametrize(
    "tile", [(128, 128, 64), (64, 32, 32), (64, 80, 16), (16, 64, 48), (256, 16, 128)]
)
def test_either_operand_may_be_transposed(device, a_transposed, b_transposed, tile):
    bm, bn, bk = tile
    a = matrix(bm + 3, bk + 5, np.float16, a_transposed)
    b = matrix(bk + 5, bn + 8, np.float16, b_transposed, seed=1)
    check_matmul(device, a, b, BM=bm, BN=bn, BK=bk)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("rows", [64, 32])
@pytest.mark.parametrize(
    "dtype",
    [
        bf16,
        np.float32,
        np.float64,
        np.int8,
        np.uint8,
        ml_dtypes.float8_e4m3fn,
        ml_dtypes.float8_e5m2,
    ],
)
def test_every_dtype(device, dtype, rows, transposed):
    a, b = matrix(70, 72, dtype), matrix(72, 40, dtype, transposed, seed=1)
    out_dtype = np.int32 if np.dtype(dtype).kind in "iu" else np.float64
    check_matmul(device, a, b, out_dtype, BM=rows, BN=32, BK=32)


@pytest.mark.parametrize("form", ["as it is", "transposed", "reversed"])
@pytest.mark.parametrize("rows", [64, 32])
def test_tf32_keeps_a_nan_whose_payload_is_low(device, rows, form):
    a, b = matrix(70, 72, np.float32), matrix(72, 40, np.float32, form != "as it is", seed=1)
    if form == "reversed":
        a, b = a[::-1], b[:, ::-1]
    a[...], b[...] = abs(a) + 1, abs(b) + 1
    a.view(np.uint32)[3, 70] = b.view(np.uint32)[5, 39] = 0x7F800001
    a[66, 0] = np.inf
    with np.errstate(invalid="ignore"):
        check_matmul(device, a, b, BM=rows, BN=32, BK=32)


def test_tf32_leaves_a_tile_whole_for_its_other_uses(device):
    kernel = tb.compile("""
@kernel
def gram(a: In[f32, 2], c: Out[f32, 2], same: Out[f32, 2]):
    for _ in grid(1):
        t = pad(a[0:64, 0:32], 0)
        c[0:64, 0:64] = dot(t, t.T, precision="tf32")
        same[0:64, 0:32] = t
""").gram
    a = np.random.default_rng(0).uniform(1, 2, (64, 32)).astype(np.float32)
    a.view(np.uint32)[7, 7] = 0x7F800001
    c, same = np.zeros((64, 64), np.float32), np.zeros_like(a)
    device.run(kernel, a, c, same)
    np.testing.assert_array_equal(same.view(np.uint32), a.view(np.uint32))
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(c, wide(a) @ wide(a).T, rtol=2e-3)


@pytest.mark.parametrize("out_dtype", [np.float16, np.float32])
@pytest.mark.parametrize("n, margin", [(129, 3), (67, 1), (3, 5), (61, 8)])
def test_output_rows_may_start_anywhere(device, out_dtype, n, margin):
    a, b = matrix(70, 16, np.float16), matrix(16, n, np.float16, seed=1)
    check_matmul(device, a, b, out_dtype, margin, BK=16)


@pytest.mark.parametrize("stages, group", [(1, 1), (2, 3), (50, 100)])
def test_hints_change_no_result(device, stages, group):
    a, b = matrix(260, 100, np.float16), matrix(100, 40, np.float16, seed=1)
    check_matmul(device, a, b, BN=16, BK=32, stages=stages, group=group)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    "cluster, group, rows, columns", [(2, 2, 4, 3), (2, 16, 3, 4), (4, 1, 2, 6), (3, 4, 5, 3)]
)
def test_a_cluster_shares_tiles_where_its_blocks_are_abreast(
    device, transposed, cluster, group, rows, columns
):
    a = matrix(64 * rows - 3, 100, np.float16)
    b = matrix(100, 32 * columns - 8, np.float16, transposed, seed=1)
    check_matmul(device, a, b, BN=32, BK=32, stages=2, group=group, cluster=cluster)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    "bn, rows, columns", [(128, 3, 152), (128, 5, 150), (192, 1, 200), (192, 2, 184), (128, 6, 120)]
)
def test_pairs_may_end_in_parts_or_with_one_block_over(device, transposed, bn, rows, columns):
    a = matrix(64 * rows - 3, 100, np.float16)
    b = matrix(100, columns, np.float16, transposed, seed=1)
    check_matmul(device, a, b, np.float16, BN=bn, BK=32, stages=2, group=4, cluster=2)


@pytest.mark.parametrize("m, n", [(2056, 4008), (4200, 4360), (4360, 1928), (257, 16392)])
def test_rows_that_straddle_sectors_are_shared_and_not_copied(device, m, n):
    a, b = (np.random.default_rng(0).integers(-1, 2, shape) for shape in [(m, 520), (520, n)])
    a, b, c = np.float16(a), np.float16(b), np.zeros((m, n), np.float16)
    text = schedule(tb.kernels.matmul, "sim:wave32", a, b, c)
    assert "clusters of 2" in text and "workspace" not in text
    if device.is_gpu:
        device.run(tb.kernels.matmul, a, b, c)
        np.testing.assert_array_equal(c, np.float32(a) @ np.float32(b))


@pytest.mark.parametrize(
    "m, size, is_shared",
    [(4096, 4112, True), (4096, 4128, True), (4096, 4160, False), (512, 2080, False)],
)
def test_rows_that_straddle_cache_lines_are_shared_in_long_launches(m, size, is_shared):
    a, b, c = (aligned_zeros(rows, size) for rows in (m, size, m))
    assert ("clusters of 2" in schedule(tb.kernels.matmul, "sim:wave32", a, b, c)) == is_shared


def test_shared_tiles_on_an_odd_grid(device):
    a, b = (np.random.default_rng(0).integers(-1, 2, (rows, 22024)) for rows in (300, 130))
    a, b, c = np.float16(a), np.float16(b).T, np.zeros((300, 130), np.float32)
    assert "clusters of 2" in schedule(tb.kernels.matmul, "sim:wave32", a, b, c)
    if device.name == "sim:cuda" or device.is_gpu:
        device.run(tb.kernels.matmul, a, b, c)
        np.testing.assert_array_equal(c, np.float32(a) @ np.float32(b))


@pytest.mark.parametrize(
    "bm, bn, cluster, m, n",
    [(128, 128, 8, 1024, 136), (64, 96, 4, 256, 104), (272, 32, 1, 280, 32)],
)
def test_a_thin_edge_of_a_tile_in_short_boxes(device, bm, bn, cluster, m, n):
    if cluster > 1 and device.name != "sim:cuda" and not device.is_gpu:
        cluster = 1
    a, b = matrix(m, 200, np.float16), matrix(200, n, np.float16, transposed=True, seed=1)
    check_matmul(device, a, b, BM=bm, BN=bn, stages=2, group=1 if bm == 272 else 8, cluster=cluster)


def test_a_cluster_stays_in_step_without_the_copy_engine(device):
    a, b = matrix(250, 100, np.float16), matrix(100, 96, np.float16, seed=1)[::-1]
    check_matmul(device, a, b, BN=32, BK=32, stages=2, cluster=2)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    "bm, bn, m, n, margin",
    [
        (64, 128, 100, 200, 16),
        (64, 192, 60, 141, 3),
        (128, 256, 9, 256, 16),
        (64, 128, 200, 321, 16),
        (64, 128, 190, 320, 1),
        (64, 256, 130, 8, 16),
    ],
)
def test_the_last_blocks_are_cut_into_parts(device, transposed, bm, bn, m, n, margin):
    a, b = matrix(m, 40, np.float16), matrix(40, n, np.float16, transposed, seed=1)
    check_matmul(device, a, b, np.float16, margin, BM=bm, BN=bn, BK=32)


@pytest.mark.parametrize("rows, group, cluster", [(7, 3, 1), (9, 4, 1), (10, 4, 2), (5, 4, 2)])
def test_groups_of_even_height_cover_the_grid(device, rows, group, cluster):
    a, b = matrix(64 * rows - 3, 16, np.float16), matrix(16, 60, np.float16, seed=1)
    check_matmul(device, a, b, BN=32, BK=16, group=group, cluster=cluster)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    "bm, bn, dtype, out_dtype, margin",
    [
        (136, 256, bf16, np.float16, 3),
        (144, 128, np.float16, np.float16, 16),
        (192, 128, bf16, np.float16, 1),
        (80, 128, np.int8, np.int32, 1),
        (24, 64, np.float32, np.float32, 16),
        (8, 32, np.float16, np.float32, 16),
    ],
)
def test_odd_rows_become_columns(device, transposed, bm, bn, dtype, out_dtype, margin):
    a, b = matrix(bm + 5, 40, dtype), matrix(40, bn - 3, dtype, transposed, seed=1)
    check_matmul(device, a, b, out_dtype, margin, BM=bm, BN=bn, BK=32)


@pytest.mark.parametrize("transposed", [False, True])
def test_repacked_rows_end_in_zeros(device, transposed):
    a, b = matrix(130, 131, np.float16).copy(), matrix(131, 133, np.float16, seed=1).copy()
    if transposed:
        a, b = np.asfortranarray(a), np.asfortranarray(b)
    check_matmul(device, a, b, BM=128, BN=128)
    text = schedule(MODULE.matmul, "sim:wave32", a, b, np.zeros((130, 133), np.float32))
    assert text.count("copied into aligned rows") == text.count("which clips the edges") == 2


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("m, n", [(136 + 5, 128 + 9), (136 + 33, 128 + 65)])
@pytest.mark.parametrize("cluster", [1, 2])
def test_zeros_past_an_edge_last_only_as_long_as_their_block(device, transposed, m, n, cluster):
    a, b = matrix(m, 150, np.float16, transposed), matrix(150, n, np.float16, transposed, seed=1)
    c = np.zeros((5, 272, 256), np.float16)
    expected = c.copy()
    expected[:, :m, :n] = wide(a) @ wide(b)
    device.run(PADDED, a, b, c, BM=128 if transposed else 136, cluster=cluster)
    np.testing.assert_array_equal(c, expected)


PADDED = tb.compile("""
@kernel
def k(a: In[f16, 2], b: In[f16, 2], c: Out[f16, 3], BM: Const, cluster: Const):
    require(b.shape[0] == a.shape[1])
    for n, i, j in grid(c.shape[0], range(0, c.shape[1], BM), range(0, c.shape[2], 128), stages=2,
                        cluster=cluster):
        acc = zeros((BM, 128), f32)
        for k in range(0, a.shape[1], 32):
            acc += pad(a[i:i+BM, k:k+32], 0) @ pad(b[k:k+32, j:j+128], 0)
        c[n, i:i+BM, j:j+128] = acc
""").k


TURNED = tb.compile("""
@kernel
def k(a: In[f16, 3], b: In[f16, 3], c: InOut[f32, 2], top: Out[f32, 1]):
    require(a.shape[:2] == (2, 24), b.shape == (2, a.shape[2], 32), c.shape == (24, 32))
    require(top.shape[0] == 24)
    for _ in grid(1):
        first = c[0:24, 0:32]
        second = a[0, 0:24, 0:16] @ b[0, 0:16, 0:32]
        for n in range(a.shape[0]):
            for k in range(0, a.shape[2], 16):
                first += a[n, 0:24, k:k+16] @ b[n, k:k+16, 0:32]
                second = second * 2 + f16(a[n, 0:24, k:k+16] + 1) @ b[n, k:k+16, 0:32]
        c[0:24, 0:32] = first + arange(24)[:, None]
        top[0:24] = max(second, axis=1)
""").k


def test_turned_sums_may_be_carried_read_and_folded(device):
    a = np.stack([matrix(24, 32, np.float16, seed=n) for n in (0, 1)])
    b = np.stack([matrix(32, 32, np.float16, seed=n) for n in (2, 3)])
    c, top = matrix(24, 32, np.float32), np.zeros(24, np.float32)
    expected = c + (wide(a) @ b).sum(0) + np.arange(24)[:, None]
    second = wide(a[0, :, :16]) @ b[0, :16]
    for n, k in (0, 0), (0, 16), (1, 0), (1, 16):
        second = second * 2 + wide(a[n, :, k : k + 16] + 1) @ b[n, k : k + 16]
    device.run(TURNED, a, b, c, top)
    np.testing.assert_array_equal(c, expected)
    np.testing.assert_array_equal(top, second.max(axis=1))


EPILOGUE = """
@kernel
def k(a: In[f16, 2], b: In[f16, 2], bias: In[f32, 1], c: InOut[f32, 2]):
    require(a.shape == (64, 64), b.shape == (64, 128), bias.shape[0] == 128, c.shape == (64, 128))
    for _ in grid(1):
        acc = zeros((64, 128), f32)
        for k in range(0, 64, 32):
            acc += a[0:64, k:k+32] @ b[k:k+32, 0:128]
        c[0:64, 0:128] = {}
"""


@pytest.mark.parametrize(
    "text, epilogue, is_cut",
    [
        ("acc * bias[0:128] + arange(128)", lambda t: t * np.arange(128) + np.arange(128), True),
        ("acc - max(acc, axis=1, keepdims=True)", lambda t: t - t.max(1, keepdims=True), False),
        ("acc + c[0:64, 0:128]", lambda t: t + 1, False),
    ],
)
def test_only_separate_columns_are_cut(device, text, epilogue, is_cut):
    kernel = tb.compile(EPILOGUE.format(text)).k
    a, b = matrix(64, 64, np.float16), matrix(64, 128, np.float16, seed=1)
    arguments = a, b, np.arange(128, dtype=np.float32), np.ones((64, 128), np.float32)
    assert ("2 parts of 64 columns" in schedule(kernel, "sim:wave32", *arguments)) == is_cut
    device.run(kernel, *arguments)
    np.testing.assert_array_equal(arguments[3], epilogue(wide(a) @ wide(b)))


def test_strides_that_the_copy_engine_cannot_follow(device):
    a = matrix(70, 40, np.float16)[::-1]
    b = np.broadcast_to(matrix(1, 48, np.float16, seed=1), (40, 48))
    check_matmul(device, a, b, BK=32)


def test_computed_operands_and_a_fused_epilogue(device):
    a, b = matrix(70, 48, np.float16), matrix(48, 24, np.int8, seed=1)
    scale, c = np.arange(24, dtype=np.float16), np.ones((70, 24), np.float32)
    top = np.zeros(70, np.float32)
    device.run(MODULE.fused, a, b, scale, c, top)
    product = 2 * wide(a) @ (wide(b) * wide(scale))
    np.testing.assert_array_equal(c, product + 1)
    np.testing.assert_array_equal(top, product.max(1))


def test_views_and_skipped_blocks_keep_the_roles_in_step(device):
    a, b = matrix(64, 96, np.float16), matrix(96, 32, np.float16, seed=1)
    ends = np.array([70, 0, 5, 96, 0, 0, 33, 64], np.int32)
    c = np.full((8, 64, 32), FILL, np.float16)
    device.run(MODULE.segments, a, b, ends, c)
    for block, end in zip(c, ends, strict=True):
        expected = np.full((64, 32), FILL, np.float64)
        if end:
            expected[:, 3:] = (wide(a[:, :end]) @ wide(b[:end]))[:, 3:]
        np.testing.assert_array_equal(block, expected)


def test_a_fault_in_the_loop_stops_every_role(device):
    a, b = matrix(64, 96, np.float16), matrix(96, 32, np.float16)
    ends = np.array([96, 1000, 96, 96, 96, 500], np.int32)
    with pytest.raises(tb.Error) as error:
        device.run(MODULE.segments, a, b, ends, np.zeros((6, 64, 32), np.float16))
    assert error.value.code == "fault"


@pytest.mark.parametrize(
    "tokens, width, bm, window", [(270, 32, 128, 1000), (200, 80, 64, 150), (70, 16, 32, 1000)]
)
def test_attention(device, tokens, width, bm, window):
    q, k, v = np.random.default_rng(0).standard_normal((3, 2, tokens, width)).astype(np.float16)
    o = np.zeros_like(q)
    device.run(MODULE.attend, q, k, v, o, BM=bm, window=window)
    behind = np.subtract.outer(np.arange(tokens), np.arange(tokens))
    p = np.exp(wide(q) @ wide(k).mT / np.sqrt(width)) * ((behind >= 0) & (behind < window))
    np.testing.assert_allclose(o, p @ wide(v) / p.sum(-1, keepdims=True), atol=4e-3)


@pytest.mark.parametrize("scale", [0.25, -2, 0, np.inf])
def test_a_maximum_of_scores_takes_any_scale(device, scale):
    kernel = tb.compile("""
@kernel
def top(q: In[f16, 2], k: In[f16, 2], out: Out[f32, 2], scale: f32):
    for _ in grid(1):
        best = full((64, 32), -inf, f32)
        for j in range(0, k.shape[0], 32):
            s = q[0:64, 0:16] @ k[j:j+32, 0:16].T * scale
            s = where((j + arange(32))[None, :] <= arange(64)[:, None] + 32, s, -inf)
            best = maximum(best, pad(s, -inf) + pad(max(s, axis=1, keepdims=True), 0))
        out[0:64, 0:32] = best
""").top
    q, k = abs(matrix(64, 16, np.float16)), abs(matrix(70, 16, np.float16, seed=1))
    out = np.zeros((64, 32), np.float32)
    device.run(kernel, q, k, out, scale)
    s = np.full((64, 96), -np.inf)
    s[:, :70] = np.where(np.tri(64, 70, 32), wide(q) @ wide(k).T * scale, -np.inf)
    s = s.reshape(64, 3, 32)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(out, (s + s.max(2, keepdims=True)).max(1))


@pytest.mark.parametrize("rows, shifts", [(40, False), (64, False), (40, True)])
def test_absent_rows_are_padded_wherever_a_store_could_see_them(device, rows, shifts):
    """With `shifts`, each trip stores more rows, of the maxima that the trip before took."""
    kernel = tb.compile("""
@kernel
def tops(q: In[f16, 2], k: In[f16, 2], out: Out[f32, 2], shifts: Const):
    if shifts:
        require(out.shape[1] == q.shape[0])
    for _ in grid(1):
        top = full((64,), 9, f32)
        for n in range(2):
            end = 20 + 10 * n if shifts else q.shape[0]
            out.at[n, : end if shifts else out.shape[1]][0:64] = top
            top = max(pad(q.at[:end][0:64, 0:16] @ k[0:32, 0:16].T, -5), axis=1)
""").tops
    q, k = matrix(40, 16, np.float16), matrix(32, 16, np.float16, seed=1)
    out, expected = np.zeros((2, 2, rows), np.float32)
    device.run(kernel, q, k, out, shifts)
    first, second = (20, 30) if shifts else (40, rows)
    expected[0, : first if shifts else rows], expected[1, :second] = 9, -5
    expected[1, :first] = (wide(q) @ wide(k).T).max(1)[:first]
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("name", ["erf", "tanh"])
def test_an_activation_keeps_its_relative_accuracy(device, name):
    kernel = tb.compile(f"""
@kernel
def k(x: InOut[f32, 1]):
    for i in grid(range(0, x.shape[0], 256)):
        x[i:i+256] = {name}(x[i:i+256])
""").k
    sizes = [*np.geomspace(1e-30, 1e38, 500), *np.linspace(0, 10, 4000), np.inf, np.nan]
    x = np.float32([*sizes, *np.negative(sizes)])
    expected = np.array([getattr(math, name)(value) for value in x])
    device.run(kernel, x)
    np.testing.assert_allclose(x, expected, rtol=5e-7)


def product_arguments(dtype=np.float16, n=512):
    """Just too small to be retiled."""
    return (
        np.zeros((500, 256), dtype),
        np.zeros((256, 512), dtype)[:, :n],
        np.zeros((500, n), dtype),
    )


@pytest.mark.parametrize(
    "target, arguments, tiles, phrases",
    [
        ("sim:wave32", {}, {}, ["(wgmma)", "3 stages, filled by the copy engine", "persistent"]),
        ("sim:wave32", {"n": 511}, {}, ["realign each row"]),
        ("sim:wave32", {}, {"BM": 16}, ["not wgmma, because the rows are no multiple of 64"]),
        ("sim:wave32", {}, {"BM": 136, "BN": 256}, ["(b.T @ a.T).T", "(wgmma)", "the storers"]),
        ("sim:wave32", {}, {"BM": 192, "BN": 128}, ["(b.T @ a.T).T", "(wgmma)"]),
        ("sim:wave32", {}, {"BM": 10}, ["not on the tensor cores, because the tile is not made"]),
        ("sim:wave32", {}, {"BM": 128, "BN": 256, "stages": 9}, ["`stages=9` is lowered to fit"]),
        ("sim:wave32", {}, {"cluster": 2}, ["clusters of 2 neighbours in `i`", "once for the"]),
        ("sim:wave32", {}, {"cluster": 2, "BM": 16}, ["`cluster=2` has no effect, because no"]),
    ],
)
def test_the_schedule_names_the_path(target, arguments, tiles, phrases):
    text = schedule(MODULE.matmul, target, *product_arguments(**arguments), **tiles)
    for phrase in phrases:
        assert phrase in text


def test_too_much_shared_memory_is_refused_with_the_bytes():
    with pytest.raises(tb.Error, match=r"needs \d+ bytes of shared memory, and 232448") as error:
        schedule(MODULE.matmul, "sim:wave32", *product_arguments(), BN=256, BK=512)
    assert error.value.code == "limit"


WIDENED = tb.compile("""
@kernel
def widened(a: In[f16, 2], w: In[Int, 2], c: Out[f32, 2], BM: Const, BK: Const):
    M, K = a.shape
    require(w.shape[1] == K, c.shape == (M, w.shape[0]))
    for i, j in grid(range(0, M, BM), range(0, w.shape[0], 32)):
        acc = zeros((BM, 32), f32)
        for k in range(0, K, BK):
            acc += a[i:i+BM, k:k+BK] @ f16(w[j:j+32, k:k+BK] - 3).T
        c[i:i+BM, j:j+32] = acc
""").widened


@pytest.mark.parametrize("dtype", ["u4", "u8"])
@pytest.mark.parametrize("bm, bk, depth", [(16, 128, 320), (16, 64, 75), (64, 64, 128)])
def test_an_operand_from_narrow_elements(device, dtype, bm, bk, depth):
    a, c = matrix(20, depth, np.float16), np.zeros((20, 40), np.float32)
    codes = np.random.default_rng(0).integers(0, 16, (40, 320), np.uint8)
    storage = codes[:, :depth] if dtype == "u8" else (codes[:, ::2] | codes[:, 1::2] << 4).ravel()
    with device.place(a, storage, c) as (left, right, out):
        weights = right if dtype == "u8" else tb.packed(right, "u4", (40, depth), (320, 1))
        WIDENED.on(device.name)(left, weights, out, BM=bm, BK=bk)
    np.testing.assert_array_equal(c, wide(a) @ (wide(codes[:, :depth]) - 3).T)


def test_a_shared_tensor_lies_beside_the_stages(device):
    kernel = tb.compile("""
@kernel
def mirrored(a: In[f16, 2], b: In[f16, 2], c: Out[f32, 2]):
    for i in grid(range(0, c.shape[0], 64)):
        s = shared((64, 32), f32)
        s[0:64, 0:32] += pad(a[i:i+64, 0:32], 0) @ pad(b[0:32, 0:32], 0)
        c[i:i+64, 0:32] = s[63 - arange(64), 0:32]
""").mirrored
    a, b = matrix(512, 32, np.float16), matrix(32, 32, np.float16, seed=1)
    c = np.zeros((512, 32), np.float32)
    device.run(kernel, a, b, c)
    np.testing.assert_array_equal(c.reshape(8, 64, 32)[:, ::-1].reshape(512, 32), wide(a) @ wide(b))


@pytest.mark.parametrize("cluster, code", [(3, "contract"), (16, "limit")])
def test_a_cluster_that_cannot_run_is_refused_on_every_path(device, cluster, code):
    if code == "limit" and device.name not in ("sim:cuda", "cuda:0"):
        pytest.skip("it has no clusters, and runs the blocks singly")
    a, c = matrix(256, 256, np.float16), np.zeros((256, 256), np.float32)
    kernel = MODULE.matmul.on(device.name)
    with device.place(a, a, c) as placed:
        named = dict(zip("abc", placed, strict=True))
        recorded = kernel.record(**named)
        paths = kernel, kernel.record, recorded.set, kernel.prepare, tb.first_supported(kernel)
        for path in paths:
            with pytest.raises(tb.Error, match=f"clusters? of {cluster}") as error:
                path(**named, cluster=cluster)
            assert error.value.code == ("contract" if path is paths[-1] else code)
    assert not c.any()
