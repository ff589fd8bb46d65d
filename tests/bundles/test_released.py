"""Bundles of each released version open whole. They are never rebuilt: a new version adds its own.

Each holds its source, which `strings` shows.
"""

import os
import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tilebound as tb

HERE = Path(__file__).parent
PACKAGE = Path(tb.__file__).parent

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is for x86-64")


@pytest.fixture(autouse=True)
def nothing_is_compiled(tmp_path, monkeypatch):
    """Whatever is compiled goes into the cache of this process, or of the command."""
    own = Path(os.environ["TILEBOUND_CACHE_DIR"])
    tb.devices()
    before = set(own.glob("*"))
    monkeypatch.setenv("TILEBOUND_CACHE_DIR", str(tmp_path / "cache"))
    yield
    assert set(own.glob("*")) == before and not (tmp_path / "cache").exists()


def refusal(kernel, *arguments):
    with pytest.raises(tb.Error) as caught:
        kernel(*arguments)
        tb.synchronize()
    return caught.value


@pytest.mark.parametrize("path", sorted(HERE.glob("*.tbb")), ids=lambda path: path.stem)
def test_each_is_listed(path):
    assert path.stem.startswith(f"v{tb.list_bundle(path)['version']}_")


@on_x86
def test_results_checks_and_faults():
    spread = tb.load(HERE / "v1_cpu.tbb").spread
    x, ids, y = np.float32([1, 2, 3]), np.int32([2, 0]), np.zeros(9)
    spread(x, ids, y, 5)
    assert y.tolist() == [6, 6, 6, 6, 0, 2, 2, 2, 2]
    spread(x, ids, y[::-2], 4, by=1.0)
    assert y[::-2].tolist() == [3, 3, 3, 3, 1]

    broken = refusal(spread, x, ids, y, 0)
    assert (broken.code, broken.line) == ("contract", 4) and "require(step >= 1)" in str(broken)
    racy = refusal(spread, x, np.int32([0, 0, 0]), y, 3)
    assert (racy.code, racy.line) == ("race", 6) and "both write y[" in str(racy)
    stray = refusal(spread, x, np.int32([0, 3]), y, 5)
    assert (stray.code, stray.line) == ("fault", 6) and "i=5" in str(stray)


@on_x86
def test_pinned_sizes_scratch_tuning_and_printing(capfd):
    module = tb.load(HERE / "v1_cpu.tbb")
    x = np.arange(21, dtype=np.float32).reshape(3, 7)
    wanted = x / x.sum(axis=1, keepdims=True)
    module.normalise(x)
    np.testing.assert_allclose(x, wanted, rtol=1e-6)

    for length, chosen in [(4000, 64), (100, 1)]:
        y = np.zeros(length, np.int32)
        module.count(y)
        assert (y == chosen).all()

    module.say(1)
    assert capfd.readouterr().out.split() == ["block", "0"]


@on_x86
def test_a_share():
    y = np.zeros(32, np.int32)
    tb.load(HERE / "v1_shares.tbb").count(y, B=8, share=tb.share(1, [1, 3]))
    assert y.tolist() == [0] * 8 + [8] * 24


@pytest.mark.parametrize("columns, is_repacked", [(128, False), (1031, True)])
def test_a_repacked_form(columns, is_repacked):
    gram = tb.load(HERE / "v1_repacked.tbb").gram.on("sim:cuda")
    a = np.random.default_rng(0).integers(-2, 3, (16, columns)).astype(np.float16)
    c = np.zeros((16, 16), np.float32)
    gram(a, c)
    assert (c == a.astype(np.float32) @ a.astype(np.float32).T).all()
    assert (gram.prepare(a, c).workspace_bytes > 0) == is_repacked


@on_x86
@pytest.mark.parametrize("rows", [50, 1500], ids=["as written", "retiled"])
def test_a_retiled_form(rows):
    gram = tb.load(HERE / "v2_retiled.tbb").gram
    a = np.random.default_rng(0).integers(-2, 3, (rows, 37)).astype(np.float32)
    c = np.zeros((rows, rows), np.float32)
    gram(a, c)
    assert (c == a @ a.T).all()


@pytest.mark.parametrize(
    "backend, key, library",
    [
        ("cuda", "driver", "cuda_host/libstand_in_driver.so"),
        ("hip", "runtime", "hip_host/libamdhip64.so"),
    ],
)
def test_gpu_code_is_loaded_and_launched_by_a_stand_in(tmp_path, backend, key, library):
    stand_in = PACKAGE.parents[1] / "tests" / library
    if not stand_in.exists():
        pytest.skip("the stand-in is built with the tests")
    (tmp_path / "a.toml").write_text(
        f"backend.{backend}.{key} = '{stand_in}'\nbackend.cuda.nvrtc = './none.so'"
    )
    np.save(tmp_path / "x.npy", np.float32([1]))
    np.save(tmp_path / "ids.npy", np.int32([0]))
    subprocess.run(
        [
            *(PACKAGE / "bin/tilebound", "run", HERE / "v1_gpu.tbb", "spread", "step=4"),
            *("x=x.npy", "ids=ids.npy", "y=y.npy:f64[4]", "--device", backend),
            *("--config", "a.toml"),
        ],
        cwd=tmp_path,
        check=True,
    )
