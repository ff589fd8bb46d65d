"""The real HIP runtime with no device, and a ROCm framework's tensors with the stand-in.

Each runs in a process of its own, since a process has one HIP runtime.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tilebound as tb

PACKAGE = Path(tb.__file__).parent
STAND_IN = PACKAGE.parents[1] / "tests/hip_host/libamdhip64.so"


def output_of(*command, **variables):
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_real_runtime_has_every_function_and_says_that_it_has_no_device():
    root = Path(sys.prefix) / "hip-6.3"
    if not (root / "lib/libamdhip64.so.6").exists():
        pytest.skip("./dev test installs HIP 6.3 where there is micromamba")
    # Every function is looked up before the first is called.
    report = output_of(
        *(PACKAGE / "bin/tilebound", "devices", "--json"),
        ROCM_PATH=str(root),
        HIP_VISIBLE_DEVICES="-1",
        LD_PRELOAD=str(root / "lib/libstdc++.so.6"),  # It is built against a newer one.
    )
    (hip,) = [each for each in json.loads(report)["backends"] if each["name"] == "hip"]
    assert hip["reason"].startswith("the HIP runtime did not start: hipErrorNoDevice")
    assert "gfx942" in hip["archs"]


def test_a_frameworks_tensor_runs_on_its_device_and_stream_in_its_runtime():
    if not STAND_IN.exists():
        pytest.skip("the stand-in for HIP is built with the tests")
    script = Path(__file__).with_name("rocm_framework.py")
    assert output_of(sys.executable, script, STAND_IN).split() == ["1", "0x1001", "1", "0x2001"]
