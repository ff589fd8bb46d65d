"""The choices that the cpu backend makes: what stays lazy, what is turned, what is streamed."""

import re
import textwrap

import ml_dtypes
import numpy as np
import pytest

import tilebound as tb

FILLER = 77


def kernel(source):
    return tb.compile(textwrap.dedent(source)).k


def numbers(*shape, dtype=np.float32):
    """Small integers, whose sums are exact in any order."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def framed(*shape, dtype=np.float32):
    """An output, and the larger array that it lies in."""
    frame = np.full([n + 2 for n in shape], FILLER, dtype)
    return frame[(slice(1, -1),) * len(shape)], frame


def holds_only(frame, expected):
    want = np.full_like(frame, FILLER)
    want[(slice(1, -1),) * frame.ndim] = expected
    return np.array_equal(frame, want)


def test_a_load_keeps_the_values_that_a_store_replaces():
    x, y = numbers(100), np.zeros(100, np.float32)
    before = x.copy()
    kernel("""
        @kernel
        def k(x: InOut[f32, 1], y: Out[f32, 1]):
            for _ in grid(1):
                old = x[0:128]
                for n in range(3):
                    x[1:129] = x[0:128] + old
                y[0:128] = old
        """)(x, y)
    want = before.copy()
    for _ in range(3):
        want[1:] = (want + before)[:-1]
    assert np.array_equal(x, want) and np.array_equal(y, before)


@pytest.mark.parametrize("trips", [0, 1, 4])
def test_carried_tiles_change_all_at_once(trips):
    x, out = numbers(16, 16), np.zeros((3, 16, 16), np.float32)
    kernel("""
        @kernel
        def k(x: In[f32, 2], out: Out[f32, 3], trips: Index):
            for _ in grid(1):
                a = pad(x[0:16, 0:16], 0)
                b = a + 1
                c = a
                for n in range(trips):
                    a, b, c = b, a.T + b, c.T + a @ pad(x[0:16, 0:16], 0)
                out[0, 0:16, 0:16] = a
                out[1, 0:16, 0:16] = b
                out[2, 0:16, 0:16] = c
        """)(x, out, trips)
    a, b, c = x, x + 1, x
    for _ in range(trips):
        a, b, c = b, a.T + b, c.T + a @ x
    assert np.array_equal(out, [a, b, c])


def test_a_long_chain_of_shared_tiles_reuses_its_buffers():
    k = kernel("""
        @kernel
        def k(x: In[f32, 2], out: Out[f32, 2]):
            for _ in grid(1):
                t = pad(x[0:32, 0:32], 0)
                for n in unroll(100):
                    t = maximum(t, t.T - 1)
                out[0:32, 0:32] = t
        """)
    x, out = numbers(32, 32), np.zeros((32, 32), np.float32)
    k(x, out)
    assert np.array_equal(out, np.maximum(x, x.T - 1))
    arena = re.search(r"(\d+) bytes of buffers", str(k.explain_for("cpu", x, out)))
    assert int(arena[1]) < 8 * x.nbytes


def test_the_largest_tile_is_not_on_the_stack():
    x, out = numbers(4, 1_000_003, dtype=np.float64), np.zeros((4, 1_000_003))
    kernel("""
        @kernel
        def k(x: In[f64, 2], out: Out[f64, 2]):
            for r in grid(x.shape[0]):
                out[r, 0:1048576] = cumsum(x[r, 0:1048576], axis=0)
        """)(x, out)
    assert np.array_equal(out, x.cumsum(1))


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("order", ["C", "F"])
def test_folds_along_each_axis_in_either_layout(axis, order):
    x = np.asarray(numbers(11, 5, 43), order=order)
    total, frame = framed(*x.sum(axis, keepdims=True).shape)
    running = np.zeros_like(x)
    kernel("""
        @kernel
        def k(x: In[f32, 3], total: Out[f32, 3], running: Out[f32, 3], A: Const):
            for _ in grid(1):
                t = x[0:12, 0:6, 0:80]
                total[0:12, 0:6, 0:80] = (sum(t, axis=A, keepdims=True)
                                          + max(t - 9, axis=A, keepdims=True))
                running[0:12, 0:6, 0:80] = cumsum(t, axis=A)
        """)(x, total, running, A=axis)
    assert holds_only(frame, x.sum(axis, keepdims=True) + x.max(axis, keepdims=True) - 9)
    assert np.array_equal(running, x.cumsum(axis))


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, ml_dtypes.bfloat16, np.float32, np.int64])
@pytest.mark.parametrize("tile", [5, 64])
def test_squares_of_each_element_size_are_transposed(dtype, tile):
    x = numbers(131, 77, dtype=dtype)
    out, frame = framed(77, 131, dtype=dtype)
    tb.kernels.transpose(x, out, B=tile)
    assert holds_only(frame, x.T)


@pytest.mark.parametrize("tile", [(64, 64, 32), (7, 20, 3), (1, 1, 16)])
@pytest.mark.parametrize(
    "dtype, result", [(np.float16, np.float32), (np.float64, np.float64), (np.int8, np.int32)]
)
def test_patches_of_a_product_cover_any_tile(tile, dtype, result):
    a, b = numbers(67, 45, dtype=dtype), numbers(83, 45, dtype=dtype).T
    c, frame = framed(67, 83, dtype=result)
    kernel("""
        @kernel
        def k(a: In[Any, 2], b: In[Any, 2], c: Out[Any, 2], M: Const, N: Const, K: Const):
            for i, j in grid(range(0, c.shape[0], M), range(0, c.shape[1], N)):
                acc = zeros((M, N), c.dtype)
                for k in range(0, a.shape[1], K):
                    acc += a[i:i+M, k:k+K] @ b[k:k+K, j:j+N]
                c[i:i+M, j:j+N] = acc
        """)(a, b, c, *tile)
    assert holds_only(frame, a.astype(result) @ b.astype(result))


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_a_streamed_output_may_start_anywhere(dtype):
    x = numbers(4099, 4091, dtype=dtype)
    out, frame = framed(4099, 4091, dtype=dtype)
    k = kernel("""
        @kernel
        def k(x: In[Any, 2], out: Out[Any, 2]):
            for r, j in grid(out.shape[0], range(-3, out.shape[1], 1000)):
                out[r, j:j+1000] = x[r, j-1:j+999]
        """)
    k(x, out)
    assert holds_only(frame, np.pad(x, ((0, 0), (1, 0)))[:, :-1])
    assert "vmovnt" in k.explain_for("cpu:avx2", x, out).emit("asm")


@pytest.mark.parametrize("dtype", ["u4", "i4", "f4e2m1"])
@pytest.mark.parametrize("offset", [0, 1])
def test_half_bytes_move_in_vectors_from_either_parity(dtype, offset):
    held = {"u4": ml_dtypes.uint4, "i4": ml_dtypes.int4, "f4e2m1": ml_dtypes.float4_e2m1fn}[dtype]
    codes = np.random.default_rng(0).integers(0, 16, 208, dtype=np.uint8)
    source, target = codes[::2] | codes[1::2] << 4, np.full(104, 0xAA, np.uint8)
    wide = np.zeros(203, np.float32)
    kernel("""
        @kernel
        def k(x: In[Any, 1], wide: Out[f32, 1], y: Out[Any, 1]):
            for _ in grid(1):
                stage = shared((256,), x.dtype)
                stage[1:257] = x[0:256]
                wide[0:256] = f32(stage[1:257])
                y[0:256] = f32(x[0:256]).astype(y.dtype)
        """)(
        tb.packed(source, dtype, (203,), offset=1 - offset),
        wide,
        tb.packed(target, dtype, (203,), offset=offset),
    )
    moved = codes[1 - offset :][:203]
    assert np.array_equal(wide, moved.view(held).astype(np.float32))
    want = np.full(208, 0xA, np.uint8)
    want[offset:][:203] = moved
    assert np.array_equal(target, want[::2] | want[1::2] << 4)


def test_points_are_vectorised_across_blocks():
    k = kernel("""
        @kernel
        def k(x: In[f32, 1], y: Out[f32, 1]):
            require(y.shape == x.shape)
            for i in points(x.shape[0]):
                y[i] = sqrt(abs(x[i]))
        """)
    x = numbers(1003)
    y, frame = framed(1003)
    k(x, y)
    assert holds_only(frame, np.sqrt(abs(x)))
    assert re.search(r"vsqrtps\s.*%ymm", k.explain_for("cpu:avx2", x, y).emit("asm"))


def test_each_block_of_a_grid_runs_once_however_threads_split_it():
    counts = np.zeros((37, 1, 1009, 3), np.int32)
    kernel("""
        @kernel
        def k(counts: InOut[i32, 4]):
            A, B, C, D = counts.shape
            for a, b, c, d in points(A, B, C, D):
                counts.at[a, b, c, d].atomic_add(1)
        """)(counts)
    assert (counts == 1).all()


@pytest.mark.parametrize(
    "arch, instruction",
    [
        ("sse4", r"mulps\s.*%xmm"),
        ("avx2", r"vfmadd\d+ps\s.*%ymm"),
        ("avx512", r"vfmadd\d+ps\s.*%zmm"),
        ("neon", r"fmla\s+v\d+\.4s"),
    ],
)
def test_softmax_is_vector_code_that_calls_no_library(arch, instruction):
    x = np.zeros((3, 1001), ml_dtypes.bfloat16)
    plan = tb.kernels.softmax.explain_for(f"cpu:{arch}", x, x.copy())
    assembly = plan.emit("asm")
    assert re.search(instruction, assembly) and "expf" not in assembly
    assert "at an edge" in str(plan)
