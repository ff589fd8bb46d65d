"""Runs the LLVM IR that `hip` emits on the host, through the devices of `sim_amdgpu`.

A process has one runtime, so each run is another process. Any test that takes a device runs there
too: `pytest tests/python --device sim_amdgpu:gfx942`.
"""

import subprocess
import sys
from pathlib import Path

import pytest

import tilebound as tb

TESTS = Path(__file__).parents[1]
PLUGINS = Path(tb.__file__).parents[2] / "tests/hip_ir"

pytestmark = pytest.mark.skipif(
    not (PLUGINS / "libtilebound_sim_amdgpu.so").exists(),
    reason="the package is not the one in a build tree with tests",
)


def run(*command):
    done = subprocess.run([sys.executable, *command], cwd=TESTS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("arch", "file", "names"),
    [
        ("gfx942", "hip_ir/numbers_on_host.py", "test"),
        ("gfx1100", "python/test_language_control.py", "sim_amdgpu"),
        ("gfx1100", "hip_ir/thrift_on_host.py", "test"),
        *[
            (arch, "hip_ir/numbers_on_host.py", "product")
            for arch in ("gfx90a", "gfx950", "gfx1100")
        ],
    ],
)
def test_the_emitted_ir_passes(arch, file, names):
    assert " passed" in run("-m", "pytest", "-q", file, "-k", names, f"--device=sim_amdgpu:{arch}")
