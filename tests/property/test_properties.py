from pathlib import Path

import pytest
import racy_kernels
from campaign import DEVICES, Differential, Shares, Soundness, run_campaign

import tilebound as tb

BUILD = Path(tb.__file__).parents[2]


@pytest.mark.parametrize(
    ("kernels", "count", "devices"),
    [
        ("tiles", 80, DEVICES),
        ("products", 12, [*DEVICES, "sim:sm_80", "sim:gfx950", "sim:gfx1100"]),
        ("packed", 100, DEVICES),
    ],
)
def test_every_device_agrees_with_debug(kernels, count, devices):
    results = run_campaign(Differential(kernels, devices), range(count))
    assert not results.failures, results.report()
    assert results.count("ok") >= count * (0.8 if kernels == "packed" else 1.5), results.report()


@pytest.mark.parametrize(
    ("kernels", "count"), [("tiles", 20), ("products", 3), ("packed", 20), ("soundness", 50)]
)
def test_shares_on_their_regions_equal_one_launch(kernels, count):
    results = run_campaign(Shares(kernels, DEVICES), range(count))
    assert not results.failures, results.report()
    assert results.count("ok") >= count / 2, results.report()


@pytest.mark.parametrize(("kernels", "arch"), [("tiles", "gfx942"), ("packed", "gfx1100")])
def test_the_ir_for_amd_gpus_agrees_with_debug(kernels, arch):
    folder = BUILD / "tests/hip_ir"
    if not (folder / "libtilebound_sim_amdgpu.so").exists():
        pytest.skip("the package is not the one in a build tree with tests")
    results = run_campaign(
        Differential(kernels, [f"sim_amdgpu:{arch}"]),
        range(8),
        f'runtime.plugin_paths = ["{folder}"]',
    )
    assert not results.failures, results.report()
    assert results.count("ok") >= 6, results.report()


def test_no_accepted_launch_races():
    results = run_campaign(Soundness(), range(1000))
    assert not results.failures, results.report()
    for family in racy_kernels.FAMILIES:
        assert results.endings[family, "accepted"] > 0, results.report()
        assert results.endings[f"{family}, mutated", "racy and refused"] > 0, results.report()


@pytest.mark.parametrize(
    ("kernels", "backend", "symptom"),
    [
        ("tiles", "cpu", "the process died"),
        ("tiles", "sim", "stray access"),
        ("tiles", "debug", "yet the mask keeps it"),
        ("packed", "debug", "shares a byte with a lane of another thread"),
    ],
)
def test_a_planted_mistake_is_found(kernels, backend, symptom, monkeypatch):
    folder = BUILD / "tests/property"
    if not (folder / "libtilebound_planted.so").exists():
        pytest.skip("the package is not the one in a build tree with tests")
    monkeypatch.setenv("PLANTED_INTO", str(BUILD / f"lib/tilebound/libtilebound_{backend}.so"))
    results = run_campaign(
        Differential(kernels, ["planted"]), range(8), f'runtime.plugin_paths = ["{folder}"]'
    )
    assert any(symptom in failure for failure in results.failures), results.report()


def test_a_failure_prints_as_a_test_that_runs():
    prop = Differential("tiles", ["sim:cuda"])
    case = prop.generate(1)[1][0]
    checked = []
    names = {"check_agreement": lambda *arguments: checked.append(arguments)}
    exec(f"from cases import *\n{case.as_test(prop.call())}\ntest_found_case()", names)
    assert checked == [(case, ["sim:cuda"])]
