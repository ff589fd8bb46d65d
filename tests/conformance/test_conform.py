"""Every backend passes `tilebound conform`, and one with a planted mistake does not."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import tilebound as tb

BUILD = Path(tb.__file__).parents[2]
FLAWED = BUILD / "tests/conformance/libtilebound_flawed.so"


def conform(*words, status, **variables):
    result = subprocess.run(
        [BUILD / "bin/tilebound", "conform", *words],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def checks_of(*words, status, **variables):
    """By outcome, each check's name and detail."""
    report = json.loads(conform(*words, "--json", status=status, **variables))
    assert report["conforms"] == (status == 0)
    checks = {outcome: {} for outcome in ["passed", "refused", "skipped", "failed"]}
    for check in report["checks"]:
        checks[check["outcome"]][check["name"]] = check["detail"]
    assert report["counts"] == {outcome: len(named) for outcome, named in checks.items()}
    return checks


def with_flaw(flaw, *words, status=1):
    base = str(BUILD / "lib/tilebound/libtilebound_cpu.so")
    return checks_of(FLAWED, *words, status=status, FLAW=flaw, FLAWED_BASE=base)


def backend_report(name):
    report = subprocess.check_output([BUILD / "bin/tilebound", "devices", "--json"])
    return next(backend for backend in json.loads(report)["backends"] if backend["name"] == name)


@pytest.mark.parametrize("name", ["cpu", "cuda", "debug", "hip", "sim"])
def test_a_backend_conforms(name):
    backend = backend_report(name)
    if name == "cuda" and not backend["archs"]:
        pytest.skip(backend["reason"])
    checks = checks_of(name, status=0)
    assert checks["refused"] == {}
    for subject in [device["name"] for device in backend["devices"]] or [f"compile {name}"]:
        assert {f"{subject}/bounds/ragged", f"{subject}/packed/odd_rows"} <= checks["passed"].keys()


@pytest.mark.parametrize(
    "flaw, check, words",
    [
        ("store_end", "bounds/window_after", "a store went outside `y`"),
        ("load_end", "bounds/load_after", "y[4] is"),
        ("low_side", "bounds/halo", "the page next to a tensor"),
        ("guard", "bounds/row_after", "a store went outside `y`"),
        ("lanes", "bounds/where", "instead of"),
        ("padding", "tiles/softmax", "instead of"),
        ("rounding", "numbers/floats", "out[6, "),
        ("block_goes_on", "faults/block_stops", "y[0] was written"),
        ("loses_faults", "faults/index_outside", "reported no fault"),
        ("wrong_block", "faults/check_fails", "i=23"),
        ("refuses_all", "bounds/whole", "error[target]"),
        ("no_zeroing", "table/memory", "`zero`"),
        ("exits", "bounds/whole", "exited"),
    ],
)
def test_a_planted_mistake_is_found(flaw, check, words):
    (detail,) = with_flaw(flaw, "--only", check)["failed"].values()
    assert words in detail


def test_the_plugin_with_no_mistake_and_a_shorter_table_passes():
    assert (
        "flawed/faults/check_fails"
        in with_flaw("short_table", "--only", "faults/", status=0)["passed"]
    )


def test_an_optional_capability_may_be_refused():
    assert with_flaw("refuses_all", "--only", "print/", status=0)["refused"] == {
        "flawed/print/lanes": "no"
    }


def test_the_checks_go_on_after_a_crash():
    checks = with_flaw("crashes", "--only", "bounds/window")
    assert len(checks["failed"]) == 3 and "plugin/stop/stops_after_use" in checks["passed"]
    assert all("Illegal instruction" in detail for detail in checks["failed"].values())
    assert list(with_flaw("crashes_at_once")["failed"]) == ["plugin/start/starts_and_stops"]


def test_a_hang_is_cut_short():
    (detail,) = with_flaw("hangs", "--only", "bounds/", "--timeout", "2")["failed"].values()
    assert "no answer in 2 s" in detail


def test_what_is_no_plugin_fails_with_the_reason(tmp_path):
    (tmp_path / "libtilebound_text.so").write_text("text")
    assert "not a shared library" in conform(tmp_path / "libtilebound_text.so", status=1)
    assert "No such file" in conform(tmp_path / "libtilebound_gone.so", status=1)
    assert "exports `" in conform(
        BUILD / "tests/plugins/libtilebound_stub.so", "--only", "exports", status=1
    )


@pytest.mark.parametrize(
    "words, error",
    [
        ("cpx", "error[target]: there is no backend `cpx`"),
        ("./other.so", "libtilebound_NAME.so"),
        ("debug --device cpu", "error[target]: `cpu` is not a device of `debug`"),
        ("cpu --target avx9", "error[target]: no architecture serves `avx9`"),
        ("cpu --set backend.cpu.thread=1", "error[config]"),
    ],
)
def test_the_callers_mistake_is_not_blamed_on_the_plugin(words, error):
    text = conform(*words.split(), status=1)
    assert error in text and "does not conform" not in text


def test_a_target_is_only_compiled_for():
    passed = checks_of("cpu", "--target", "neon", "--only", "bounds/halo", status=0)["passed"]
    assert [name for name in passed if "halo" in name] == ["compile cpu:neon/bounds/halo"]


def test_selecting_nothing_is_a_wrong_call():
    assert "no check" in conform("debug", "--only", "nonesuch", status=2)
