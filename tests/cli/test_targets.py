"""Targets are resolved by what the compiler at hand supports, on a machine with no GPU."""

import json
import sys
from pathlib import Path

import pytest


def explain_with_nvrtc(cli, version, *words):
    libraries = list(Path(sys.prefix).glob(f"nvrtc-{version}/nvidia/*/lib/libnvrtc.so.??"))
    if not libraries:
        pytest.skip(f"./dev test installs NVRTC {version}")
    Path("a.toml").write_text(f"[backend.cuda]\nnvrtc = '{libraries[0]}'\ndriver = './none.so'")
    result = cli("explain", "k.tb", "copy", "--config", "a.toml", "--json", *words)
    return json.loads(result.stdout)["target"], result.stderr.splitlines()


@pytest.mark.parametrize(
    "version, wanted, resolved",
    [
        ("12.9", "sm_70", "sm_70"),
        ("13.0", "sm_70", "sm_75"),
        ("12.9", "sm_88", "sm_89"),
        ("13.0", "sm_88", "sm_88"),
    ],
)
def test_two_versions_of_nvrtc_differ(cli, version, wanted, resolved):
    target, warnings = explain_with_nvrtc(cli, version, "--target", f"cuda:{wanted}")
    assert target == f"cuda:{resolved}"
    assert [wanted in line and resolved in line for line in warnings] == [True] * (
        wanted != resolved
    )


@pytest.mark.parametrize("version, lowest", [("12.9", "sm_70"), ("13.0", "sm_75")])
def test_with_no_device_the_lowest_is_taken(cli, version, lowest):
    assert explain_with_nvrtc(cli, version, "--target", "cuda") == (f"cuda:{lowest}", [])


def test_a_vendors_architecture_needs_no_backend_before_it(cli):
    assert explain_with_nvrtc(cli, "13.0", "--target", "sm_90a") == ("cuda:sm_90a", [])


def test_a_lower_feature_level_can_be_configured(cli):
    Path("a.toml").write_text("backend.cpu.target = 'sse4'")
    result = cli("explain", "k.tb", "copy", "--config", "a.toml", "--json", "--device", "cpu")
    assert (json.loads(result.stdout)["target"], result.stderr) == ("cpu:sse4", "")


def test_devices_names_a_plugin_that_is_missing(cli):
    Path("a.toml").write_text("runtime.prefer = ['acme', 'cpu']")
    report = json.loads(cli("devices", "--config", "a.toml", "--json").stdout)
    reasons = {backend["name"]: backend["reason"] for backend in report["backends"]}
    assert "no plugin folder" in reasons["acme"] and reasons["cpu"] is None
