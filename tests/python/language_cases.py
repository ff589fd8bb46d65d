"""Short ways to run a few lines of the language."""

import functools
import textwrap

import ml_dtypes
import numpy as np
import pytest

import tilebound as tb

DTYPES = {
    "bool": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "u8": np.uint8,
    "u16": np.uint16,
    "u32": np.uint32,
    "u64": np.uint64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
}


@functools.cache
def compiled(source):
    return tb.compile(textwrap.dedent(source)).k


def run_block(device, body, out, top="", **inputs):
    """Runs `body` as one block, after `top`, and returns `out`.

    Arrays are `In` tensors and integers are `Index` parameters, under their keywords.
    """
    parameters = [f"out: InOut[Any, {out.ndim}]"] + [
        f"{name}: In[Any, {value.ndim}]" if isinstance(value, np.ndarray) else f"{name}: Index"
        for name, value in inputs.items()
    ]
    source = "\n".join(
        [
            f"@kernel\ndef k({', '.join(parameters)}):",
            textwrap.indent(textwrap.dedent(top), " " * 4),
            "    for _ in grid(1):",
            textwrap.indent(textwrap.dedent(body), " " * 8),
        ]
    )
    device.run(compiled(source), out, *inputs.values())
    return out


def evaluate(device, expressions, dtype, lanes=8, **inputs):
    """One row for each expression. An array's keyword names a tile of its first `lanes`."""
    arrays = [name for name, value in inputs.items() if isinstance(value, np.ndarray)]
    lines = [f"{name} = {name}_[0:{lanes}]" for name in arrays]
    lines += [f"out[{row}, 0:{lanes}] = {text}" for row, text in enumerate(expressions)]
    renamed = {name + "_" * (name in arrays): value for name, value in inputs.items()}
    out = np.zeros((len(expressions), lanes), dtype)
    return run_block(device, "\n".join(lines), out, **renamed)


def check_rows(device, cases, dtype, lanes=8, tolerance=0.0, **inputs):
    """`cases` maps each expression to the lanes that it must give."""
    rows = evaluate(device, list(cases), dtype, lanes, **inputs)
    for row, (text, want) in zip(rows, cases.items(), strict=True):
        want = np.broadcast_to(want, lanes)
        if tolerance:
            np.testing.assert_allclose(row, want, rtol=tolerance, atol=tolerance, err_msg=text)
        else:
            np.testing.assert_array_equal(row, want.astype(dtype), err_msg=text)


def refusal(code, action, *args, **named):
    """The message of the error, which must have `code`, that `action` raises."""
    with pytest.raises(tb.Error) as error:
        action(*args, **named)
    assert error.value.code == code, str(error.value)
    return str(error.value)


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def assert_equal(got, want):
    np.testing.assert_array_equal(got, want)


def assert_close(got, want, tolerance=1e-5):
    np.testing.assert_allclose(np.asarray(got, np.float64), want, rtol=tolerance, atol=tolerance)
