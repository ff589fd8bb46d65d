"""The commands that report: check, explain, bench, devices, config and cache."""

import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest

WHOLE = """\
@kernel
def fill(y: Out[f32, 1]):
    require(y.shape[0] %% %d == 0)
    for i in grid(range(0, y.shape[0], 16)):
        y[i:i+16] = 1.0
"""


@pytest.mark.parametrize(
    "words",
    ["", "launch", "run", "run k.tb", "check", "devices extra", "check k.tb --fast", "cache trim",
     "cache trim many", "explain k.tb copy --emit elf", "bench k.tb copy --seconds -1"],
)  # fmt: skip
def test_a_wrong_call_exits_with_2(cli, words):
    assert cli.refused(*words.split(), status=2)


def test_help_and_version(cli):
    assert "explain" in cli("--help").stdout and "--html" in cli("explain", "--help").stdout
    assert cli("--version").stdout[0].isdigit()


def test_check_proves_every_kernel_and_names_its_stand_ins(cli):
    lines = cli("check", "k.tb").stdout.splitlines()
    assert [line.split(",")[0] for line in lines if line[0] != " "] == [
        f"{name}: ok" for name in ["copy", "scale", "pick", "bump"]
    ]
    assert "f32" in lines[1]


def test_check_goes_on_after_a_refused_kernel(cli):
    broken = "@kernel\ndef bad(x: In[f32, 1]):\n    for i in grid(1):\n        x[0] = 1.0\n"
    Path("two.tb").write_text(broken + WHOLE % 16)
    result = cli("check", "two.tb", "--json", status=1)
    bad, fill = json.loads(result.stdout)["kernels"]
    assert (bad["error"]["code"], bad["error"]["line"], fill["ok"]) == ("type", 4, True)
    assert "two.tb:4" in result.stderr


def test_deny_checks_names_the_fix_and_passes_with_it(cli):
    Path("ragged.tb").write_text(WHOLE % 8)
    Path("whole.tb").write_text(WHOLE % 16)
    cli("check", "ragged.tb")
    cli("check", "whole.tb", "--deny-checks")
    text = cli.refused("check", "ragged.tb", "--deny-checks")
    assert "ragged.tb:5" in text and "% 16 == 0" in text


@pytest.mark.parametrize(
    "contents, code", [(None, "io"), (b"", "type"), (b"def (", "syntax"), (b"\xff\xfe#", "syntax")]
)
def test_a_bad_source_is_an_error_in_json_too(cli, contents, code):
    if contents is not None:
        Path("bad.tb").write_bytes(contents)
    assert json.loads(cli("--json", "check", "bad.tb", status=1).stdout)["error"]["code"] == code


def test_explain_takes_types_or_files_and_allocates_nothing(cli):
    def form(*operands):
        plan = json.loads(cli("explain", "k.tb", "copy", *operands, "--json").stdout)
        return plan["accesses"][0]["form"]

    np.save("x.npy", np.zeros((8, 32), np.float16))
    assert form() == form("x=bf16", "y=bf16") == form("x=f32[5,37]", "y=f32[5,37]") == "masked"
    assert form("x=x.npy", "y=f16[8,32]") == "index32"
    assert form("x=f32[1048576,1048576]", "y=f32[1048576,1048576]") == "placed"
    assert "error[contract]" in cli.refused("explain", "k.tb", "copy", "x=f32[5,3]", "y=f32[5,4]")


def test_explain_emits_stages(cli):
    assert "load" in cli("explain", "k.tb", "copy", "--emit", "ir").stdout
    assert (
        "load" in json.loads(cli("explain", "k.tb", "copy", "--emit=ir", "--json").stdout)["text"]
    )
    cli("explain", "k.tb", "copy", "--target", "cpu", "--emit", "asm", "-o", "copy.s")
    assert "ret" in Path("copy.s").read_text()
    assert "error[target]" in cli.refused("explain", "k.tb", "copy", "--target", "tpu")
    assert "source" in cli.refused("explain", "k.tb", "copy", "-o", "./k.tb", status=2)


def test_bench_tunes_and_leaves_the_files_alone(cli):
    np.save("x.npy", np.float32(1))
    result = cli("bench", "k.tb", "bump", "x=x.npy", "--seconds", "0.01", "--json")
    timing = json.loads(result.stdout)
    assert 0 < timing["min_seconds"] <= timing["median_seconds"] and timing["runs"] > 0
    assert timing["constants"]["B"] in (1, 2)
    assert np.load("x.npy") == 1 and result.stderr == ""


def test_bench_draws_its_progress_on_a_terminal(cli):
    screen, terminal = pty.openpty()
    words = "bench", "k.tb", "bump", "x=f32[]", "--seconds", "0.01"
    environment = os.environ | {"TILEBOUND_CACHE_DIR": str(Path("cache").absolute())}
    subprocess.run([cli.program, *words], stderr=terminal, check=True, env=environment)
    os.set_blocking(screen, False)
    assert b"timing [" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)


def test_devices_lists_each_backend_with_devices_or_a_reason(cli):
    backends = {b["name"]: b for b in json.loads(cli("devices", "--json").stdout)["backends"]}
    assert {"cpu", "cuda", "debug", "sim"} <= backends.keys()
    assert all(backend["devices"] or backend["reason"] for backend in backends.values())
    assert "sim:cuda" in cli("devices").stdout


def test_config_shows_where_values_come_from(cli):
    Path("site.toml").write_text('[runtime]\nprefer = ["debug"]\n')
    lines = cli("config", "--config", "site.toml").stdout.splitlines()
    assert any('runtime.prefer = ["debug"]' in line and "site.toml" in line for line in lines)
    assert (
        "site.toml" in json.loads(cli("--config", "site.toml", "config", "--json").stdout)["file"]
    )
    Path("site.toml").write_text('[runtime]\nprefr = ["debug"]\n')
    assert "prefer" in cli.refused("config", "--config", "site.toml")


def test_cache_counts_trims_and_clears(cli, monkeypatch):
    def entries(*words):
        return json.loads(cli("cache", *words, "--json").stdout)["entries"]

    monkeypatch.setenv("TILEBOUND_CACHE_DIR", str(Path("cache").absolute()))
    assert entries() == 0
    cli("run", "k.tb", "bump", "x=x.npy:f32[]", "--device", "cpu")
    assert entries() == entries("trim", "1GiB") > 0
    assert entries("clear") == 0
