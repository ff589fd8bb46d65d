"""The configuration as the command and Python see it."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import tilebound as tb

CONFIGS = Path(__file__).parents[2] / "configs"
LIBRARY_ADD = Path(tb.__file__).parent / "library/add.tb"
LIBRARIES = (Path(tb.__file__).parent / "bin/tilebound").resolve().parents[1] / "lib"


@pytest.fixture
def config(run):
    def config(*words, **options):
        report = json.loads(run("tilebound", "config", "--json", *words, **options).stdout)
        return report | {each["key"]: (each["value"], each["source"]) for each in report["values"]}

    return config


@pytest.mark.parametrize("path", sorted(CONFIGS.iterdir()), ids=lambda path: path.name)
def test_an_example_draws_no_complaint(run, path):
    assert run("tilebound", "config", "--config", path).stderr == ""


def test_each_value_has_its_source(config, tmp_path):
    path = tmp_path / "größe und mehr.toml"
    path.write_bytes(b"\xef\xbb\xbf[cache]\r\nmax_size = 1\r\n[backend.cpu]\r\nthreads = 1\r\n")
    variables = {"TILEBOUND_CONFIG": path, "TILEBOUND_RUNTIME_DEVICE": "debug", "SLURM_LOCALID": 3}
    report = config("--set", "backend.cpu.threads=2", variables=variables)
    assert report["cache.max_size"] == (1, f"{path}:2")
    assert report["runtime.device"] == (["debug"], "TILEBOUND_RUNTIME_DEVICE")
    assert report["runtime.local_rank"] == (3, "SLURM_LOCALID")
    assert report["backend.cpu.threads"] == (2, "--set")
    assert report["backend.cpu.target"] == (None, "default")
    assert report["device"]["name"] == "debug"


def test_a_wrong_setting_is_refused(run):
    text = run("tilebound", "config", "--set", "backend.cpu.thread=2", succeeds=False).stderr
    assert "--set" in text and "`backend.cpu.threads`" in text
    assert run("tilebound", "config", "--set", "threads", succeeds=False).returncode == 2


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("cache.dir = '/scratch/$USER'", "a.toml:1 sets `cache.dir` to `/scratch/$USER`"),
        ("cache.dir = '~ann/cache'", "letter for letter"),
        ("backend.hip.target = 'gfx9999'", "`gfx9999`"),
    ],
)
def test_a_value_that_cannot_be_what_was_meant_gets_a_warning(run, tmp_path, text, warning):
    (tmp_path / "a.toml").write_text(text)
    words = ("tilebound", "config", "--config", tmp_path / "a.toml")
    assert warning in run(*words, variables={"TILEBOUND_CACHE_DIR": ""}).stderr


def test_the_cpu_is_a_fallback_only_where_it_is_asked_for(run, config):
    hidden = {"variables": {"CUDA_VISIBLE_DEVICES": ""}}
    report = config("--set", "runtime.device=cuda", **hidden)
    assert report["device"] is None and report["visible_devices"]["CUDA_VISIBLE_DEVICES"] == ""
    assert config("--set", "runtime.device=cuda,cpu", **hidden)["device"]["name"] == "cpu"
    assert config("--set", "runtime.prefer=cuda,cpu", **hidden)["device"]["name"] == "cpu"
    assert config("--set", "runtime.prefer=cuda", **hidden)["device"] is None
    bench = ("tilebound", "bench", LIBRARY_ADD, "add", "x=f32[8]", "y=f32[8]", "out=f32[8]")
    result = run(*bench, "--set", "runtime.prefer=cuda", succeeds=False, **hidden)
    assert result.returncode == 1 and "add `cpu` to `runtime.prefer`" in result.stderr


def test_python_sets_keys_before_first_use(run, tmp_path):
    script = """
import pathlib, sys, tilebound as tb
try:
    tb.configure({"cache.max_sise": 1})
except tb.Error as error:
    print(error.code)
tb.configure({"runtime.device": ["debug"], "cache.dir": pathlib.Path("/a,b")}, file=sys.argv[1])
values = {each["key"]: each["value"] for each in tb.configuration()["values"]}
print(tb.device().name, values["cache.dir"], values["cache.max_size"])
try:
    tb.configure()
except tb.Error as error:
    print(error.code)
"""
    (tmp_path / "a.toml").write_text("cache.max_size = 7")
    text = run(sys.executable, "-c", script, tmp_path / "a.toml").stdout
    assert text.split() == ["config", "debug", "/a,b", "7", "config"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one core")
@pytest.mark.parametrize("cores", [1, 2])
def test_cpu_threads_keep_to_the_affinity_mask(run, cores):
    script = """
import os, numpy as np, tilebound as tb
tb.configure({"backend.cpu.threads": 64})
x = np.ones(1 << 22, np.float32)
before = set(os.listdir("/proc/self/task"))
tb.kernels.add(x, x, x)
workers = set(os.listdir("/proc/self/task")) - before
assert all(os.sched_getaffinity(int(each)) == os.sched_getaffinity(0) for each in workers)
print(1 + len(workers))
"""
    mask = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    assert int(run("taskset", "-c", mask, sys.executable, "-c", script).stdout) == cores


def test_a_new_working_directory_brings_no_plugins(run, tmp_path):
    script = """
import ctypes, os
library = ctypes.CDLL("lib/libtilebound.so")
os.chdir("elsewhere")
runtime, report = ctypes.c_void_p(), ctypes.c_void_p()
library.tb_runtime_create(None, ctypes.byref(runtime))
library.tb_runtime_report_devices(runtime, ctypes.byref(report))
library.tb_string_data.restype = ctypes.c_char_p
print(library.tb_string_data(report).decode())
"""
    for folder, name in [("lib", "installed"), ("elsewhere/lib", "planted")]:
        (tmp_path / folder / "tilebound").mkdir(parents=True)
        (tmp_path / folder / f"tilebound/libtilebound_{name}.so").touch()
    shutil.copy(LIBRARIES / "libtilebound.so", tmp_path / "lib")
    report = json.loads(run(sys.executable, "-c", script, cwd=tmp_path).stdout)
    names = [backend["name"] for backend in report["backends"]]
    assert "installed" in names and "planted" not in names
