"""The examples run, and print what they should."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tilebound as tb

EXAMPLES = Path(__file__).parents[2] / "frontend_api" / "examples"
PROGRAMS = Path(tb.__file__).parent / "bin"


def output_of(*command):
    path = os.pathsep.join([str(PROGRAMS), os.path.dirname(sys.executable), os.environ["PATH"]])
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("name", ["cpu", "debug", "sim:cuda"])
def test_c(name):
    text = output_of(PROGRAMS / "example_saxpy", name)
    assert "y[999] = 2997" in text and "error[overlap]" in text


def test_cpp():
    text = output_of(PROGRAMS / "example_row_sums")
    assert "row 2: 24950" in text and "error[contract]" in text and "column 99: 597" in text


def test_python():
    text = output_of(sys.executable, EXAMPLES / "smooth.py")
    assert "y[999] = 665.67" in text and "error[" in text and "smooth.py" in text


def test_demo():
    text = output_of(EXAMPLES / "demo.sh")
    for part in ["proven", "difference from NumPy", "median", "error[race]", "nothing was written"]:
        assert part in text
