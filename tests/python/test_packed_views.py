"""`tb.packed` and DLPack's 4-bit dtypes."""

import ml_dtypes
import numpy as np
import pytest
import torch

import tilebound as tb

SOURCE = """
@kernel
def copy(x: In[Any, 2], y: Out[Any, 2]):
    require(y.shape == x.shape)
    for _ in grid(1):
        y[0:8, 0:8] = x[0:8, 0:8].astype(y.dtype)
"""
BYTES = np.arange(16, dtype=np.uint8) * 37 + 11
NIBBLES = np.stack([BYTES & 15, BYTES >> 4], -1).ravel()


@pytest.fixture(scope="module")
def copy():
    return tb.compile(SOURCE).copy


@pytest.mark.parametrize(
    "strides, offset", [(None, 0), (None, 17), ((1, 3), 1), ((-7, -1), 31), ((0, 2), 4)]
)
def test_strides_and_the_offset_count_elements(copy, device, strides, offset):
    y = np.zeros((3, 5), np.int32)
    with device.place(BYTES.copy(), y) as (storage, placed):
        view = tb.packed(storage, "u4", (3, 5), strides, offset)
        copy.on(device.name)(view, placed)
    rows, columns = np.indices(y.shape)
    assert (y == NIBBLES[offset + rows * view.strides[0] + columns * view.strides[1]]).all()


def test_a_store_through_a_torch_storage_keeps_the_other_halves(copy):
    storage = torch.full((2, 2), 0xFF, dtype=torch.uint8)
    copy(np.int32([[1, 2, 3, 4]]), tb.packed(storage, tb.u4, [1, 4], offset=1))
    assert storage.flatten().tolist() == [0x1F, 0x32, 0xF4, 0xFF]


def test_torchs_pairs_are_elements_of_the_last_axis(copy):
    pairs = torch.tensor(BYTES).view(4, 4).view(torch.float4_e2m1fn_x2)
    y = np.zeros((4, 6), np.float32)
    copy(pairs[:, 1:], y)
    assert (y == NIBBLES.view(ml_dtypes.float4_e2m1fn).reshape(4, 8)[:, 2:].astype("f")).all()
    with pytest.raises(tb.Error, match="last axis"):
        copy(pairs.T, np.zeros((4, 8), np.float32))


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ((BYTES, "u4", (33,)), "element 32"),
        ((BYTES, "u4", (32,), None, 1), "element 32"),
        ((BYTES, "u4", (2,), (-1,)), "element -1"),
        ((BYTES, "u4", (), (), -1), "element -1"),
        ((BYTES[:0], "u4", (1,)), "holds 0"),
        ((BYTES, "u4", (2**62, 2), (2**62, 1)), "64 bits"),
        ((BYTES, "u4", (2**62, 4, 2**62)), "64-bit"),
        ((BYTES, "u4", (-1,)), "negative"),
        ((BYTES, "u4", (2, 2), (1,)), "one stride"),
        ((BYTES, "u4", (1,) * 9), "rank"),
        ((BYTES, "u4", (1.5,)), "integers"),
        ((BYTES, "u4", 4), "sequences"),
        ((BYTES, "u8", (4,)), "u8"),
        ((BYTES[::2], "u4", (4,)), "contiguous"),
        ((BYTES.view(np.int32), "u4", (4,)), "i32"),
        ((None, "u4", (4,)), "NoneType"),
    ],
)
def test_a_view_must_lie_in_its_storage(arguments, cause):
    with pytest.raises(tb.Error, match=cause) as raised:
        tb.packed(*arguments)
    assert raised.value.code == "type"


def test_the_storage_is_checked_again_at_each_launch(copy):
    storage = torch.zeros(8, dtype=torch.uint8)
    view = tb.packed(storage, "i4", (4, 4))
    storage.resize_(7)
    with pytest.raises(tb.Error, match="holds 14"):
        copy(np.ones((4, 4), np.int8), view)
    with pytest.raises(tb.Error, match="read-only"):
        copy(np.ones((2, 2), np.int8), tb.packed(np.frombuffer(bytes(2), np.uint8), "u4", (2, 2)))
