"""Arithmetic, promotion and conversion, against NumPy and Python."""

import math

import numpy as np
import pytest
from language_cases import (
    DTYPES,
    assert_close,
    assert_equal,
    check_rows,
    compiled,
    evaluate,
    normal,
    refusal,
    run_block,
)

INF, NAN = np.inf, np.nan


def test_integer_operators_work_in_64_bits(device):
    a = np.int32([-7, 7, -1, 2**31 - 1, -(2**31), 0, 100, -100])
    b = np.int8([2, -2, 3, 127, -128, 5, -7, -7])
    x, y = a.astype(np.int64), b.astype(np.int64)
    texts = ["a + b", "a - b", "a * b", "a // b", "a % b", "a & b", "a | b", "a ^ b", "-a", "~a"]
    texts += ["a << 20", "a >> 3", "b ** 3", "abs(a)", "a < b", "a >= b", "a != b", "a * 4096"]
    cases = {text: eval(text, {"a": x, "b": y}) for text in texts}
    cases |= {
        "cdiv(a, b)": -(-x // y),
        "minimum(a, b)": np.minimum(x, y),
        "clamp(a, -5, 50)": x.clip(-5, 50),
        "fma(a, b, 1)": x * y + 1,
        "a // (b - b)": 0,
        "a % (b - b)": 0,
        "a << (b - b + 64)": 0,
        "(a > 0) + (b > 0)": 1 * (x > 0) + (y > 0),
        "~(a > 0) & (b > 0)": (x <= 0) & (y > 0),
        "next_pow2(abs(b) - 2)": [1, 1, 1, 128, 128, 4, 8, 8],
        "i8(a)": a.astype(np.int8),
        "u16(a * 3)": (x * 3).astype(np.uint16),
    }
    check_rows(device, cases, np.int64, a=a, b=b)


def test_u64_stays_unsigned(device):
    a = np.uint64([0, 1, 2**63, 2**64 - 1, 12345, 2**63 + 5, 7, 2**32])
    b = np.int32([-1, 1, -1, -1, 3, 2, 7, 0])
    exact = [(int(x), int(y)) for x, y in zip(a, b, strict=True)]
    cases = {
        "a >> 1": a >> np.uint64(1),
        "a // 3": a // np.uint64(3),
        "a + b": np.uint64([(x + y) % 2**64 for x, y in exact]),
        "a * 0x9E3779B97F4A7C15": a * np.uint64(0x9E3779B97F4A7C15),
        "cdiv(a, 2)": np.uint64([-(-x // 2) for x, _ in exact]),
        "a > b": [x > y for x, y in exact],
        "a == b": [x == y for x, y in exact],
    }
    check_rows(device, cases, np.uint64, a=a, b=b)


@pytest.mark.parametrize("dtype, tolerance", [(np.float32, 3e-6), (np.float64, 1e-14)])
def test_float_functions(device, dtype, tolerance):
    a = np.array([-2.5, -1.5, -0.3, 0.001, 0.5, 1.5, 2.5, 9.25], dtype)
    b = np.array([0.75, 2, 3, 0.1, 1, 7, 0.25, 1.5], dtype)
    x, y = a.astype(np.float64), b.astype(np.float64)
    names = ["exp", "exp2", "sin", "cos", "tanh", "floor", "ceil", "round", "abs"]
    cases = {f"{name}(a)": getattr(np, name)(x) for name in names}
    cases |= {f"{name}(b)": getattr(np, name)(y) for name in ["log", "log2", "log1p", "sqrt"]}
    cases |= {
        "rsqrt(b)": y**-0.5,
        "erf(a)": [math.erf(v) for v in x],
        "sigmoid(a)": 1 / (1 + np.exp(-x)),
        "pow(b, a)": y**x,
        "a ** 2": x * x,
        "a ** 3": x**3,
        "a / b": x / y,
        "a // b": x // y,
        "a % -b": x % -y,
        "fma(a, b, 0.1)": x * y + 0.1,
        "where(a > 0, b, 0.1)": np.where(x > 0, y, 0.1),
    }
    check_rows(device, cases, dtype, tolerance=tolerance, a=a, b=b)


def test_nan_and_infinity(device):
    a = np.float32([NAN, INF, -INF, 0, 1, -1, 200, -200])
    cases = {
        "isnan(a)": np.isnan(a),
        "isinf(a)": np.isinf(a),
        "maximum(a, 0)": np.maximum(a, 0),
        "minimum(0, a)": np.minimum(a, 0),
        "a != a": np.isnan(a),
        "a >= 0": a >= 0,
        "max(a)": NAN,
        "min(a)": NAN,
        "argmax(a[1:])": 0,
        "argmin(a[::-1])": 7,
        "round(sigmoid(a * 100))": [NAN, 1, 0, 0, 1, 0, 1, 0],
    }
    check_rows(device, cases, np.float32, a=a)


@pytest.mark.parametrize(
    "expression, dtype",
    [
        ("f16(t) + f16(t)", "f16"),
        ("f16(t) + bf16(t)", "f32"),
        ("bf16(t) * f64(t)", "f64"),
        ("f16(t) * 0.1", "f16"),
        ("bf16(t) / sqrt(n)", "bf16"),
        ("f16(t) + i32(t)", "f16"),
        ("f8e4m3(t) + f8e4m3(t)", "f32"),
        ("f8e5m2(t) * 2", "f32"),
        ("i8(t) + i8(t)", "i64"),
        ("u32(t) - 1", "i64"),
        ("u64(t) + i8(t)", "u64"),
        ("i32(t) / i32(t)", "f32"),
        ("i64(t) * 0.5", "f32"),
        ("exp(f16(t))", "f16"),
        ("sum(f16(t))", "f32"),
        ("cumsum(bf16(t))", "f32"),
        ("max(f16(t))", "f16"),
        ("sum(t > 0)", "i64"),
        ("where(t > 0, i8(t), 0)", "i8"),
        ("f16(t)[:, None] @ f16(t)[None, :]", "f32"),
        ("f64(t)[:, None] @ f64(t)[None, :]", "f64"),
        ("i8(t)[:, None] @ i8(t)[None, :]", "i32"),
        ("random(n, i32(t))", "u32"),
    ],
)
def test_result_dtypes(expression, dtype):
    source = """
        @kernel
        def k(x: In[f32, 1], n: Index):
            for _ in grid(1):
                t = x[0:4]
                require(({}).dtype == {})
        """
    compiled(source.format(expression, dtype)).explain()
    refusal("contract", compiled(source.format(expression, "bool")).explain)


def test_literals_and_sizes_take_the_other_operands_precision(device):
    a = normal(8, dtype=np.float64)
    cases = {"a * 0.1": a * 0.1, "a * (1 / n)": a * (1 / 7), "a * sqrt(n + 0.1)": a * 7.1**0.5}
    check_rows(device, cases, np.float64, tolerance=1e-15, a=a, n=7)

    h = np.float16([1, 3, 1000, 60000, 0.1, -7, 11, 13])
    wide = h.astype(np.float32)
    cases = {"h * 1e-7 * 1e4": np.float16(wide * 1e-7) * np.float32(1e4), "h / n": wide / 70000}
    check_rows(device, cases, np.float16, h=h, n=70000)


def test_16_bit_floats_round_after_each_operation(device):
    for dtype in (DTYPES["f16"], DTYPES["bf16"]):
        a, b = normal(8, dtype=dtype), normal(8, dtype=dtype, seed=1)
        check_rows(device, {"a * b + a": a * b + a, "a / b": a / b}, np.float32, a=a, b=b)


def test_float_to_integer_truncates_and_saturates(device):
    a = np.float32([NAN, INF, -INF, 2.9, -2.9, 300.5, -1e20, 3e9])
    cases = {
        "i8(a)": [0, 127, -128, 2, -2, 127, -128, 127],
        "u8(a)": [0, 255, 0, 2, 0, 255, 0, 255],
        "i32(a)": [0, 2**31 - 1, -(2**31), 2, -2, 300, -(2**31), 2**31 - 1],
        "a.astype(i64)": [0, 2**63 - 1, -(2**63), 2, -2, 300, -(2**63), 3 * 10**9],
        "bool(a - 2.9)": [1, 1, 1, 0, 1, 1, 1, 1],
        "bitcast(a, u32)": a.view(np.uint32),
    }
    check_rows(device, cases, np.int64, a=a)


def test_narrow_floats_round_to_even_and_8_bit_ones_saturate(device):
    a = np.float32([1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 1.0625, 1.1875, 1e5, -1e5, 2**-10])
    with np.errstate(over="ignore"):
        cases = {name + "(a)": a.astype(DTYPES[name]) for name in ("f16", "bf16")}
    cases["f8e4m3(a)"] = a.clip(-448, 448).astype(DTYPES["f8e4m3"])
    cases["f8e5m2(a)"] = a.clip(-57344, 57344).astype(DTYPES["f8e5m2"])
    check_rows(device, cases, np.float32, a=a)


def test_an_index_is_checked_only_in_the_lanes_that_are_stored(device):
    def store(length):
        return run_block(device, "out[0:256] = arange(256)", np.zeros(length, np.int8))

    assert_equal(store(128), np.arange(128))
    assert "i8" in refusal("contract", store, 129)


def test_an_index_divisor_of_zero_refuses_unless_guarded(device):
    refusal("contract", evaluate, device, ["7 // n"], np.int64, n=0)
    refusal("contract", evaluate, device, ["n // 0"], np.int64, n=7)
    check_rows(device, {"n // 0 if n > 7 else -1": -1}, np.int64, n=7)
    check_rows(device, {"7 // n if n != 0 else -1": -1, "n > 0 and 7 % n == 0": 0}, np.int64, n=0)


def philox(seed, counter):
    key, words = [seed % 2**32, seed >> 32], [counter % 2**32, counter >> 32, 0, 0]
    for _ in range(10):
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [second >> 32 ^ words[1] ^ key[0], second, first >> 32 ^ words[3] ^ key[1], first]
        words = [word % 2**32 for word in words]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return words[0]


def test_random_is_philox(device):
    assert philox(0, 0) == 0x6627E8D5  # Random123's known answer for a key and a counter of 0.
    cases = {
        "random(0, arange(8))": [philox(0, lane) for lane in range(8)],
        "random(seed, seed + arange(8))": [philox(2**64 - 9, 2**64 - 9 + k) for k in range(8)],
    }
    check_rows(device, cases, np.uint32, seed=-9)


@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64", "f8e4m3", "i8", "u8"])
def test_matrix_product(device, name):
    scale = 40 if name in ("i8", "u8") else 1
    a, b = ((scale * abs(normal(*shape))).astype(DTYPES[name]) for shape in [(5, 19), (19, 7)])
    out = run_block(
        device, "out[0:8, 0:8] = a[0:8, 0:32] @ b[0:32, 0:8]", np.zeros((5, 7)), a=a, b=b
    )
    assert_close(out, a.astype(np.float64) @ b.astype(np.float64))


def test_a_vector_is_a_row_on_the_left_of_a_product_and_a_column_on_the_right(device):
    a, v = normal(6, 6), normal(6)
    body = "m, t = a[0:8, 0:8], v[0:8]\nout[0, 0:8] = m @ t\nout[1, 0:8] = t @ m"
    assert_close(run_block(device, body, np.zeros((2, 6)), a=a, v=v), [a @ v, v @ a])
