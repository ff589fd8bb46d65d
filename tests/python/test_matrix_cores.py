"""What is particular to products on AMD's GPUs. test_tensor_cores.py runs on them too."""

import ml_dtypes
import numpy as np
import pytest
from test_tensor_cores import MODULE, bf16, check_matmul, matrix, schedule, wide

import tilebound as tb

DEVICES = ["sim:gfx90a", "sim:hip", "sim:gfx950", "sim:gfx1100"]
e4m3, e5m2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


@pytest.fixture(autouse=True)
def only_on_amd(request):
    if "device" in request.fixturenames and request.getfixturevalue("device").name not in DEVICES:
        pytest.skip("these are about AMD's simulated GPUs")


def target_of(device):
    return "sim:" + next(each.arch for each in tb.devices() if each.name == device.name)


def path_of(device, dtype, **tiles):
    x = np.zeros((256, 256), dtype)
    return schedule(MODULE.matmul, target_of(device), x, x, np.zeros(x.shape), **tiles)


@pytest.mark.parametrize(
    "dtype, depth, paths",
    [
        (np.float16, 64, ["16x16x16 f16", "16x16x16 f16", "16x16x32 f16", "wmma 16x16x16 f16"]),
        (bf16, 32, ["16x16x16 bf16", "16x16x16 bf16", "16x16x32 bf16", "wmma 16x16x16 bf16"]),
        (bf16, 48, ["16x16x16 bf16"] * 4),
        (np.float32, 12, ["mfma 16x16x4 f32"] * 3 + ["this target do not take f32"]),
        (np.float64, 16, ["mfma 16x16x4 f64"] * 3 + ["this target do not take f64"]),
        (np.int8, 64, ["16x16x16 i8", "16x16x32 i8", "16x16x64 i8", "wmma 16x16x16 i8"]),
        (np.int8, 16, ["16x16x16 i8", "x 32 products", "x 32 products", "16x16x16 i8"]),
        (np.uint8, 32, ["this target do not take u8"] * 3 + ["wmma 16x16x16 u8"]),
        (e4m3, 64, ["f8e4m3 is widened"] * 2 + ["16x16x32 f8e4m3", "f8e4m3 is widened"]),
        (e5m2, 32, ["16x16x16 bf16"] * 2 + ["16x16x32 f8e5m2", "16x16x16 bf16"]),
    ],
)
def test_each_instruction_is_named_and_right(device, dtype, depth, paths):
    tiles = {"BM": 32, "BN": 48, "BK": depth}
    assert paths[DEVICES.index(device.name)] in path_of(device, dtype, **tiles)
    a, b = matrix(35, 70, dtype), matrix(70, 50, dtype, seed=1)
    check_matmul(device, a, b, np.int32 if np.dtype(dtype).kind in "iu" else np.float64, **tiles)


@pytest.mark.parametrize("dtype", [e4m3, e5m2])
def test_every_8_bit_float_keeps_its_value(device, dtype):
    """On gfx942 the hardware's own would read each as half of it, and -0 as NaN."""
    a = np.zeros((256, 32), dtype)
    a[:, 5] = np.arange(256, dtype=np.uint8).view(dtype)
    with np.errstate(invalid="ignore"):
        check_matmul(device, a, np.ones((32, 16), dtype), BN=16, BK=32)


def test_f32_keeps_every_bit(device):
    a = np.random.default_rng(0).standard_normal((32, 32), np.float32)
    check_matmul(device, a, np.eye(32, dtype=np.float32), BM=32, BN=32, BK=32)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize("bm, bn", [(64, 8), (8, 40), (24, 24)])
def test_a_tile_may_leave_half_of_an_instruction_unused(device, dtype, bm, bn):
    assert "matrix cores (" in path_of(device, np.float16, BM=bm, BN=bn)
    a, b = matrix(70, 70, dtype), matrix(70, 50, dtype, seed=1)
    check_matmul(device, a, b, BM=bm, BN=bn)


@pytest.mark.parametrize("transposed", [False, True])
def test_operands_that_do_not_fit_go_in_parts(device, transposed):
    tiles = {"BM": 64, "BN": 128, "BK": 128}
    if device.name != "sim:gfx1100":
        part = 64 if device.name == "sim:gfx950" else 32
        assert f"{part} of the 128 contracted lanes at a time" in path_of(
            device, np.float64, **tiles
        )
    a, b = matrix(60, 150, np.float64, transposed), matrix(150, 100, np.float64, transposed, seed=1)
    check_matmul(device, a, b, **tiles)


def test_a_result_is_stored_either_way_from_where_it_is(device):
    a, b = matrix(128, 32, np.float16), matrix(32, 256, np.float16, seed=1)
    c = np.zeros((256, 128), np.float32).T
    tiles = {"BM": 128, "BN": 256, "BK": 32}
    assert "store: lanes cross" not in schedule(MODULE.matmul, target_of(device), a, b, c, **tiles)
    device.run(MODULE.matmul, a, b, c, **tiles)
    np.testing.assert_array_equal(c, wide(a) @ wide(b))


def test_attention_keeps_its_weights_in_registers():
    x = np.zeros((2, 256, 64), np.float16)
    text = schedule(MODULE.attend, "sim:wave64", x, x, x, x.copy())
    assert text.count("left operand in registers, right operand through shared memory") == 2


def test_shared_memory_is_counted_before_launch(device):
    kernel = tb.compile("""
@kernel
def crowded(a: In[f16, 2], c: Out[f32, 2], N: Const):
    for i in grid(range(0, c.shape[0], 64)):
        s = shared((N,), u8)
        s[0:4] = 1
        t = pad(a[i:i+64, 0:64], 0)
        c[i:i+64, 0:64] = t @ t + s[N - 1]
""").crowded
    limit = (160 if device.name == "sim:gfx950" else 64) * 1024
    a, c = matrix(64, 64, np.float16), np.zeros((64, 64), np.float32)
    device.run(kernel, a, c, limit - 8192)
    np.testing.assert_array_equal(c, wide(a) @ wide(a))
    with pytest.raises(tb.Error, match=rf"needs \d+ bytes of shared memory, and {limit}") as error:
        device.run(kernel, a, c, limit - 1024)
    assert error.value.code == "limit"
