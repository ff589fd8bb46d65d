"""`kernel.batched()`: one launch gives what a launch for each member would."""

import numpy as np
import pytest

import tilebound as tb

MODULE = tb.compile("""
@kernel
def centre(x: In[f32, 2], shift: In[f32, 0], out: Out[f32, 1], n: Index = 0):
    flat = x.reshape(-1)
    total = scratch((), f32)
    for i in grid(range(0, flat.shape[0], 8)):
        total.atomic_add(sum(flat[i:i+8]))
    if n == 0:
        for i in points(out.shape[0]):
            out[i] = flat[i] - total[()] + shift[()]

@kernel
def scatter(ids: In[i32, 1], x: In[f32, 1], out: Out[f32, 1]):
    require(distinct(ids))
    for i in grid(ids.shape[0]):
        out[ids[i]] = x[i]

@kernel
def segments(starts: In[i32, 1], out: Out[f32, 1]):
    require(ascending(starts))
    for s in grid(starts.shape[0] - 1):
        for i in range(starts[s], starts[s + 1]):
            out[i] = s

@kernel
def six_axes(x: In[f32, 1], out: Out[f32, 6]):
    for a, b, c, d, e, f in grid(out.shape):
        if f == 1:
            continue
        stage = shared((2,), f32)
        stage[0] += x[a]
        out[a, b, c, d, e, f] = stage[0] + d

@kernel
def needs_alignment(x: In[f32, 1], out: Out[f32, 1]):
    require(aligned(x, 16))
    for _ in grid(1):
        out[0:4] = x[0:4]

@kernel
def nibbles(out: Out[u4, 1]):
    assume(disjoint(out))
    for _ in grid(1):
        out[0:4] = 7

@kernel
def deepest(x: InOut[f32, 8]):
    pass
""")
rng = np.random.default_rng(0)


def numbers(*shape):
    return rng.integers(-8, 8, shape).astype(np.float32)


def check_batch(device, kernel, shared=(), **tensors):
    """`out` is the one that is written."""
    expected = tensors["out"].copy()
    for member, out in enumerate(expected):
        own = {name: t if name in shared else t[member, ...] for name, t in tensors.items()}
        kernel.on("debug")(**own | {"out": out})
    device.run(kernel.batched(shared), **tensors)
    np.testing.assert_allclose(tensors["out"], expected, rtol=1e-5, atol=1e-6)
    assert expected.any()


def refusal(device, kernel, *args):
    with pytest.raises(tb.Error) as raised:
        device.run(kernel, *args)
    return raised.value


def test_library_kernels_with_and_without_a_shared_tensor(device):
    check_batch(device, tb.kernels.softmax, x=numbers(3, 5, 37), out=numbers(3, 5, 37))
    x = numbers(5, 3, 37).transpose(1, 0, 2)[::-1]
    check_batch(device, tb.kernels.rmsnorm, ["w"], x=x, w=numbers(37), out=numbers(3, 5, 37))


def test_a_product(device):
    m, k, n = (1100, 200, 520) if device.is_gpu else (20, 32, 24)
    a, b = numbers(5, m, k).astype(np.float16), numbers(k, n).astype(np.float16)
    out = numbers(5, m, n)
    device.run(tb.kernels.matmul.batched("b"), a, b, out)
    np.testing.assert_array_equal(out, a.astype(np.float32) @ b)


def test_each_member_has_its_own_scratch(device):
    check_batch(device, MODULE.centre, x=numbers(4, 3, 7), shift=numbers(4), out=numbers(4, 21))
    out = np.zeros((4, 21), np.float32)
    device.run(MODULE.centre.batched(), numbers(4, 3, 7), numbers(4), out, n=1)
    assert not out.any()


def test_a_fact_about_contents_is_about_each_member(device):
    ids = np.array([[2, 0, 1], [0, 1, 2], [1, 2, 0]], np.int32)
    check_batch(device, MODULE.scatter, ids=ids, x=numbers(3, 3), out=numbers(3, 3))
    starts = np.array([[0, 4, 6], [0, 1, 6]], np.int32)
    check_batch(device, MODULE.segments, starts=starts, out=numbers(2, 6))

    ids[2] = 1, 2, 1
    error = refusal(device, MODULE.scatter.batched(), ids, numbers(3, 3), numbers(3, 3))
    assert error.code == "fault" and "distinct(ids)" in error.message and "member=2" in str(error)


def test_a_full_grid_takes_the_batch_as_a_loop(device):
    check_batch(device, MODULE.six_axes, x=numbers(3, 2), out=numbers(3, 2, 1, 2, 2, 1, 3))


def test_nested_batches_of_different_tensors(device):
    x, y, out = numbers(2, 9), numbers(3, 9), numbers(2, 3, 9)
    device.run(tb.kernels.add.batched("x").batched("y"), x, y, out)
    np.testing.assert_array_equal(out, x[:, None] + y)


def test_more_members_than_a_gpu_has_blocks_along_an_axis(device):
    if device.is_interpreted:
        pytest.skip("too many blocks to interpret")
    x, out = numbers(70_001, 2, 3), np.zeros((70_001, 3, 2), np.float32)
    device.run(tb.kernels.transpose.batched(), x, out)
    np.testing.assert_array_equal(out, x.transpose(0, 2, 1))


def test_an_empty_batch_runs_nothing_but_is_checked(device):
    add = tb.kernels.add.batched()
    device.run(add, numbers(0, 4), numbers(0, 4), numbers(0, 4))
    assert refusal(device, add, numbers(0, 4), numbers(0, 5), numbers(0, 4)).code == "contract"


def test_what_is_refused_of_members(device):
    add, aligned = tb.kernels.add.batched(), MODULE.needs_alignment.batched()
    error = refusal(device, add, numbers(2, 4), numbers(3, 4), numbers(2, 4))
    assert error.code == "contract" and "y.batch_shape[0] = 3" in str(error)
    repeated = np.lib.stride_tricks.as_strided(numbers(4), (2, 4), (0, 4))
    assert refusal(device, add, numbers(2, 4), numbers(2, 4), repeated).code == "overlap"
    device.run(aligned, numbers(2, 8), numbers(2, 4))
    assert refusal(device, aligned, numbers(2, 5), numbers(2, 4)).code == "contract"


def test_members_may_not_share_a_byte_whatever_is_assumed():
    nibbles, storage = MODULE.nibbles.batched(), np.zeros(4, np.uint8)
    with pytest.raises(tb.Error, match="race"):
        nibbles(tb.packed(storage, "u4", (2, 3)))
    nibbles(tb.packed(storage, "u4", (2, 3), (4, 1)))
    assert storage.tolist() == [0x77, 0x07] * 2


@pytest.mark.parametrize(
    ("kernel", "shared", "code"),
    [(MODULE.scatter, "out", "type"), (MODULE.scatter, "y", "type"), (MODULE.deepest, (), "limit")],
)
def test_batches_that_cannot_be(kernel, shared, code):
    with pytest.raises(tb.Error) as raised:
        kernel.batched(shared)
    assert raised.value.code == code


def test_a_kernel_of_a_bundle(tmp_path):
    source = "@kernel\ndef twice(y: InOut[f32, 1]):\n for i in grid(y.shape[0]):\n  y[i] *= 2"
    tb.build(tb.compile(source), tmp_path / "k.tbb", "cpu")
    twice, y = tb.load(tmp_path / "k.tbb").twice, np.ones((2, 3), np.float32)
    twice(y[0])
    twice.batched()(y)
    assert y.tolist() == [[4] * 3, [2] * 3]
