"""The maths, casts, products and printing of `hip`. test_on_host.py runs this file."""

import math

import ml_dtypes
import numpy as np
import pytest

import tilebound as tb

WIDE = np.longdouble


@pytest.fixture
def device(pytestconfig):
    (name,) = pytestconfig.getoption("--device")
    return name


def mapped(device, expression, *inputs, dtype=None):
    names = "xy"[: len(inputs)]
    parameters = "".join(f"{name}s: In[Any, 1], " for name in names)
    kernel = tb.compile(f"""
@kernel
def k({parameters}out: Out[Any, 1]):
    require({", ".join(f"{name}s.shape == out.shape" for name in names)})
    for i in grid(range(0, out.shape[0], 256), threads=64):
        {", ".join(names)} = {", ".join(f"{name}s[i:i+256]" for name in names)}
        out[i:i+256] = {expression}
""").k
    out = np.zeros(len(inputs[0]), dtype or inputs[0].dtype)
    kernel.on(device)(*inputs, out)
    return out


def any_bits(dtype, count):
    return (
        np.random.default_rng(1)
        .integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8)
        .view(dtype)
    )


def special(dtype):
    info = np.finfo(dtype)
    sizes = [
        0,
        info.smallest_subnormal,
        info.tiny,
        1e-9,
        0.5,
        1,
        2,
        2.5,
        3,
        6,
        19.5,
        2**20,
        2**53,
        info.max,
    ]
    values = np.array([*sizes, np.inf, np.nan], dtype)
    return np.concatenate([values, -values])


def arguments(dtype):
    """Special values, any bits at all, and the ranges in which the functions do their work."""
    random = np.random.default_rng(2)
    # Of all f64, the last lies nearest to a multiple of pi/2.
    near_zeros = [*(np.arange(4000) * 331 * np.pi / 2), math.ldexp(6381956970095103, 797)]
    ranges = [random.uniform(-reach, reach, 4000) for reach in (1e-6, 1, 7, 800)]
    return np.concatenate([special(dtype), any_bits(dtype, 8000), *ranges, near_zeros], dtype=dtype)


def ulps(got, exact):
    """The greatest error. It is infinite where a sign, a zero, an infinity or a NaN is wrong."""
    nearest = exact.astype(got.dtype)
    is_number = ~np.isnan(nearest)
    is_ordinary = np.isfinite(nearest) & (exact != 0)
    is_right = np.array_equal(got[~is_ordinary], nearest[~is_ordinary], equal_nan=True)
    if not is_right or (np.signbit(got) != np.signbit(nearest))[is_number].any():
        return np.inf
    size = np.minimum(abs(nearest[is_ordinary]), np.nextafter(np.finfo(got.dtype).max, 0))
    return float(np.max(abs(got - exact)[is_ordinary] / np.spacing(size)))


def erf(x):
    """By a series with no cancellation, since NumPy has none."""
    size = np.minimum(abs(x), 7)
    total = term = size
    for k in range(1, 200):
        term = term * 2 * size * size / (2 * k + 1)
        total = total + term
    return np.copysign(total * np.exp(-size * size) / np.sqrt(np.arctan(WIDE(1))), x)


FUNCTIONS = {  # The exact function, and the error allowed in f32 and in f64.
    "exp2": (np.exp2, 1, 1.5),
    "log": (np.log, 1.5, 0.6),
    "log2": (np.log2, 2.5, 0.6),
    "log1p": (np.log1p, 2, 0.6),
    "sin": (np.sin, 2, 0.6),
    "cos": (np.cos, 2, 0.6),
    "tanh": (np.tanh, 3, 0.6),
    "erf": (erf, 6.5, 1),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 1.5, 1.5),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
@np.errstate(all="ignore")
def test_a_function_is_within_a_few_ulps(device, name, dtype, record_property):
    exact, *allowed = FUNCTIONS[name]
    x = arguments(dtype)
    error = ulps(mapped(device, f"{name}(x)", x), exact(x.astype(WIDE)))
    record_property("ulps", error)
    assert error <= allowed[dtype == np.float64]


def test_exp_of_an_f32_keeps_subnormal_results(device):
    x = np.linspace(-103, 88, 5000, dtype=np.float32)
    exact = np.exp(x.astype(np.float64))
    assert (
        abs(mapped(device, "exp(x)", x) - exact) <= exact * (4e-7 + 8e-8 * abs(x)) + 2.0**-149
    ).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@np.errstate(all="ignore")
def test_pow(device, dtype, record_property):
    random = np.random.default_rng(3)
    pairs = [each.ravel() for each in np.meshgrid(special(dtype), special(dtype))]
    bases = np.concatenate([abs(any_bits(dtype, 8000)), random.uniform(0.5, 2, 8000)])
    reach = np.log(np.finfo(dtype).max)
    x = np.concatenate([pairs[0], bases], dtype=dtype)
    y = np.concatenate(
        [pairs[1], random.uniform(-reach, reach, 16000) / np.log(bases)], dtype=dtype
    )
    x[np.isnan(x)] = np.nan  # C leaves open what a signalling NaN gives.
    error = ulps(mapped(device, "x ** y", x, y), x.astype(WIDE) ** y.astype(WIDE))
    record_property("ulps", error)
    assert error <= 1

    x, y = (each.ravel().astype(dtype) for each in np.meshgrid(range(-10, 11), range(8)))
    assert mapped(device, "x ** y", x, y).tolist() == [
        int(a) ** int(b) for a, b in zip(x, y, strict=True)
    ]


SMALL_FLOATS = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]


@pytest.mark.parametrize("small", SMALL_FLOATS)
@np.errstate(all="ignore")
def test_casts_give_the_bits_of_the_reference(device, small):
    codes = np.arange(
        2 ** (8 * np.dtype(small).itemsize), dtype=f"u{np.dtype(small).itemsize}"
    ).view(small)
    values = mapped(device, "x", codes, dtype=np.float32)
    assert np.array_equal(values, codes.astype(np.float32), equal_nan=True)

    ties = ((values[:-1].astype(np.float64) + values[1:]) / 2)[:: max(len(values) // 2001, 1) | 1]
    near = [np.nextafter(ties, side) for side in (-np.inf, np.inf)]
    for wide in (np.float32, np.float64):
        x = np.concatenate([ties, *near, special(wide), any_bits(wide, 2000)], dtype=wide)
        got, want = (mapped(each, "x", x, dtype=small) for each in (device, "debug"))
        assert got.tobytes() == want.tobytes()


@pytest.mark.parametrize("dtype", [*SMALL_FLOATS, np.float32, np.float64, np.int8, np.uint8])
def test_a_ragged_product_is_exact(device, dtype):
    random = np.random.default_rng(4)
    a, b = (random.integers(-4, 5, shape).astype(dtype) for shape in [(40, 80), (80, 48)])
    exact = a.astype(np.float64) @ b.astype(np.float64)
    out = np.zeros(exact.shape, np.int32 if a.dtype.kind in "iu" else np.float32)
    tb.kernels.matmul.on(device)(a, b, out, BM=32, BN=32)
    assert np.array_equal(out, exact)


def test_lines_past_the_print_buffer_are_lost_whole(device, capfd):
    kernel = tb.compile(f"""
@kernel
def k(x: In[f32, 1], count: Index):
    for i in points(count):
        print("%n \\\\ {"é" * 450}", i, x[0])
""").k
    x = np.full(1, 0.5, np.float32)
    for count, fitting in [(10000, range(8000, 9000)), (3, [3])]:
        kernel.on(device)(x, count)
        lines = capfd.readouterr().out.splitlines()
        assert len(lines) in fitting
        assert lines == [f"%n \\ {'é' * 450} {i} 0.5" for i in range(len(lines))]
