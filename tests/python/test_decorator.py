"""`@tb.kernel`: what a function captures, and where its errors point."""

import importlib
import inspect
import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import tilebound as other_name
import tilebound as tb
from tilebound import Const, In, Out, f32, grid
from tilebound import maximum as larger

TILE = 8
SETTINGS = SimpleNamespace(gain=np.float32(0.5), shape=(TILE,), dtype=tb.f32)
TABLE = np.arange(4)

HELPERS = """\
import tilebound as tb

TILE = 100

def shifted(t, by=TILE // 10):
    return t + TILE + by

def broken(t):
    return t + tb.zeros((3,), tb.f32)

def stop(value):
    tb.check(value < 0)
"""


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    (tmp_path / "kernel_helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("kernel_helpers")
    del sys.modules["kernel_helpers"]


def this_line():
    return inspect.currentframe().f_back.f_lineno


def apply(kernel, **named):
    y = np.zeros(11, np.float32)
    kernel(np.arange(11, dtype=np.float32) - 5, y, **named)
    tb.synchronize()
    return y


def refusal(kernel):
    with pytest.raises(tb.Error) as raised:
        apply(kernel)
    return raised.value


@tb.kernel
def scaled_relu(x: In[f32, 1], y: tb.Out[tb.Float, 1], B: Const = tb.tune(TILE, 2 * TILE)):
    """Uses a helper that is defined after it."""
    for i in grid(range(0, x.shape[0], B)):
        y[i : i + B] = scaled(larger(x[i : i + B], 0))


def scaled(t: "a tile", by: float = math.pi) -> "a tile":  # noqa: F722
    return other_name.abs(t).astype(SETTINGS.dtype) * by * SETTINGS.gain


def test_helpers_constants_and_aliases_are_captured(device):
    x, y = np.arange(11, dtype=np.float32) - 5, np.zeros(11)
    device.run(scaled_relu, x, y)
    np.testing.assert_allclose(y, np.maximum(x, 0) * math.pi / 2, rtol=1e-6)
    assert scaled_relu.name == "scaled_relu" and "after it" in scaled_relu.__doc__


def test_each_closure_has_its_own_values():
    def make(dtype, value, width):
        @tb.kernel
        def k(x: In[dtype, 1], y: Out[dtype, 1], B: Const = width):
            for _ in grid(1):
                y[0:B] = value

        return k

    assert apply(make(f32, -math.inf, 2)).tolist() == [-math.inf] * 2 + [0] * 9
    assert apply(make(f32, -3, 4)).tolist() == [-3] * 4 + [0] * 7
    assert refusal(make(tb.f16, 1, 1)).code == "type"


def test_two_closures_of_one_helper():
    def times(factor):
        def scale(t):
            return t * factor

        return scale

    double, triple = times(2), times(3)

    @tb.kernel
    def k(x: In[f32, 1], y: Out[f32, 1]):
        for i in grid(1):
            y[i] = double(x[i]) + 10 * triple(x[i])

    assert apply(k)[0] == -160


def test_one_name_means_different_things_in_different_scopes(helpers):
    def k(x: In[f32, 1], y: Out[f32, 1]):
        for _ in grid(1):
            scaled = helpers.shifted(x[0:TILE])
            y[0:TILE] = scaled + tb.full(SETTINGS.shape, 1, f32)

    assert apply(tb.kernel(k)).tolist() == [*range(106, 114), 0, 0, 0]


def test_an_error_points_into_this_file():
    @tb.kernel
    def k(x: In[f32, 1], y: Out[f32, 1]):
        for _ in grid(1):
            x[0:TILE] = 1.0

    line = this_line() - 2
    error = refusal(k)
    assert (error.code, error.file, error.line, error.column) == ("type", __file__, line, 13)
    assert f"{__file__}:{line}:13" in str(error) and "x[0:TILE] = 1.0" in str(error)


def test_an_error_or_a_fault_in_a_helper_points_into_its_file(helpers):
    @tb.kernel
    def mistyped(x: In[f32, 1], y: Out[f32, 1]):
        for _ in grid(1):
            y[0:TILE] = helpers.broken(x[0:TILE])

    @tb.kernel
    def faulting(x: In[f32, 1], y: Out[f32, 1]):
        for i in grid(x.shape[0]):
            helpers.stop(x[i])

    for kernel, code, line in [(mistyped, "type", 9), (faulting, "fault", 12)]:
        error = refusal(kernel)
        assert (error.code, error.file, error.line) == (code, helpers.__file__, line)
        assert f"{helpers.__file__}:{line}:" in str(error) and f" {line} |" in str(error)


def test_what_a_kernel_cannot_use_is_named():
    @tb.kernel
    def uses_array(x: In[f32, 1], y: Out[f32, 1]):
        for i in grid(4):
            y[i] = TABLE[i]

    @tb.kernel
    def uses_numpy(x: In[f32, 1], y: Out[f32, 1]):
        for i in grid(4):
            y[i] = np.exp(x[i])

    @tb.kernel
    def misspelt(x: In[f32, 1], y: Out[f32, 1]):
        for i in grid(4):
            y[i] = tb.epx(x[i])

    for kernel, name in [(uses_array, "`TABLE`"), (uses_numpy, "`np.exp`"), (misspelt, "`tb.epx`")]:
        error = refusal(kernel)
        assert error.code == "type" and name in error.message and error.file == __file__


def test_recursion_is_refused():
    def forever(t):
        return forever(t)

    @tb.kernel
    def k(x: In[f32, 1], y: Out[f32, 1]):
        for i in grid(4):
            y[i] = forever(x[i])

    assert "forever" in refusal(k).message


def test_only_a_def_with_a_source_can_be_a_kernel():
    exec("def typed_in(x, y): pass", scope := {})
    assert refusal(tb.kernel(scope["typed_in"])).code == "io"
    assert refusal(tb.kernel(lambda x, y: None)).code == "syntax"
    with pytest.raises(tb.Error, match="function"):
        tb.kernel(print)
    with pytest.raises(tb.Error, match="inside a kernel"):
        tb.exp(1.0)
