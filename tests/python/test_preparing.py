"""Tuning, repacking and packed descriptors, on real devices."""

import numpy as np
import pytest

import tilebound as tb

KERNELS = tb.compile("""
@kernel
def count(x: InOut[f32, 1], B: Const = tune(16, 64, 256)):
    for i in grid(range(0, x.shape[0], B)):
        x[i:i+B] += 1.0

@kernel
def pick(x: In[f32, 1], ids: In[i32, 1], y: Out[f32, 1], B: Const = tune(16, 64)):
    for i in grid(range(0, ids.shape[0], B)):
        y[i:i+B] = x[ids[i:i+B]]

@kernel
def product(a: In[f16, 2], b: In[f16, 2], c: Out[f32, 2]):
    M, K = a.shape
    require(b.shape[0] == K, c.shape == (M, b.shape[1]))
    for i, j in grid(range(0, M, 64), range(0, b.shape[1], 64)):
        acc = zeros((64, 64), f32)
        for k in range(0, K, 32):
            acc += a[i:i+64, k:k+32] @ b[k:k+32, j:j+64]
        c[i:i+64, j:j+64] = acc

@kernel
def copy(x: In[u4, 1], y: Out[u4, 1]):
    for _ in grid(1):
        y[0:8] = x[0:8]
""")


def test_tuning_leaves_the_tensors_alone(device):
    x = np.zeros(1000, np.float32)
    count = KERNELS.count.on(device.name)
    with device.place(x) as (placed,):
        assert count.prepare(placed).constants["B"] in (16, 64, 256)
        count(placed)
    assert (x == 1).all()


def test_a_fault_in_a_trial_is_only_a_warning():
    x, ids, y = np.arange(4, dtype=np.float32), np.full(9, 77, np.int32), np.zeros(9, np.float32)
    with pytest.warns(match="`pick` was not tuned"):
        assert KERNELS.pick.prepare(x, ids, y).constants == {"B": 16}
    ids[:] = 3
    KERNELS.pick(x, ids, y)
    tb.synchronize()
    assert (y == 3).all()


@pytest.mark.parametrize("transposed", [False, True])
def test_operands_with_odd_rows_are_repacked_on_a_gpu(device, transposed):
    random = np.random.default_rng(0)
    a = random.integers(-3, 4, (131, 129)).astype(np.float16)
    b = random.integers(-3, 4, (129, 133)).astype(np.float16)
    if transposed:
        a, b = np.asfortranarray(a), b[::-1]
    c = np.zeros((131, 133), np.float32)
    product = KERNELS.product.on(device.name)
    with device.place(a, b, c) as placed:
        workspace = product.prepare(*placed).workspace_bytes
        product(*placed)
    assert (c == a.astype(np.float32) @ b.astype(np.float32)).all()
    assert (workspace >= a.nbytes + b.nbytes) == ("cuda" in device.name)


def test_packed_views_overlap_when_they_share_a_byte():
    storage = np.array([0x21, 0x43, 0x65, 0x87], np.uint8)
    first_three = tb.packed(storage, "u4", (3,))
    with pytest.raises(tb.Error, match=r"\(0,\) shares a byte with position \(2,\)") as error:
        KERNELS.copy(first_three, tb.packed(storage, "u4", (3,), offset=3))
    assert error.value.code == "overlap"
    KERNELS.copy(first_three, tb.packed(storage, "u4", (3,), offset=5))
    assert storage.tolist() == [0x21, 0x43, 0x15, 0x32]
