import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tilebound as tb

CHECKED = """\
@kernel
def strided(y: Out[f32, 1], step: Index):
    require(step >= 1)
    for i in grid(range(0, y.shape[0], step)):
        y[i:i+8] = 1.0

@kernel
def narrow(y: Out[i32, 1], n: Index):
    for i in grid(y.shape[0]):
        y[i] = i32(i * n)

@kernel
def pick(x: In[f32, 1], ids: In[i32, 1], y: Out[f32, 1]):
    require(y.shape == ids.shape)
    for i in grid(ids.shape[0]):
        y[i] = x[ids[i]]

@kernel
def shift(x: In[f32, 1], y: Out[f32, 1]):
    for i in grid(range(0, y.shape[0], 8)):
        y[i:i+8] = pad(x[i+1:i+9], 0.0)

@kernel
def total(x: In[f32, 1], y: Out[f32, 1]):
    parts = scratch((cdiv(x.shape[0], 8),), f32)
    for b in grid(parts.shape[0]):
        parts[b] = sum(x[8*b:8*b+8])
    for _ in grid(1):
        y[0] = sum(parts[0:64])
"""


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """The same kernels from their source, and from a bundle."""
    path = tmp_path_factory.mktemp("bundle") / "checked.tbb"
    source = tb.compile(CHECKED, "checked.tb")
    tb.build(source, path, ["cpu"])
    return source, tb.load(path)


def floats(count):
    return np.arange(count, dtype=np.float32)


def outcome(kernel, arguments):
    try:
        kernel(*arguments)
        tb.synchronize()
    except tb.Error as error:
        return error.code, str(error)
    return "ran", [argument.tolist() for argument in arguments if isinstance(argument, np.ndarray)]


@pytest.mark.parametrize(
    "name, make, code",
    [
        ("strided", lambda: (floats(40), 9), "ran"),
        ("strided", lambda: (floats(8), 4), "race"),
        ("strided", lambda: (floats(4), 4), "ran"),
        ("strided", lambda: (floats(40), 0), "contract"),
        ("narrow", lambda: (np.zeros(3, np.int32), 7), "ran"),
        ("narrow", lambda: (np.zeros(3, np.int32), 2**62), "contract"),
        ("pick", lambda: (floats(5), np.int32([4, 0]), floats(2)), "ran"),
        ("pick", lambda: (floats(5), np.int32([4, 5]), floats(2)), "fault"),
        ("pick", lambda: (floats(5), np.int32([4, 0]), floats(3)), "contract"),
        ("shift", lambda: (floats(60)[::-3], floats(20)), "ran"),
        ("shift", lambda: (x := floats(8), x), "ran"),
        ("shift", lambda: (x := floats(20), x), "race"),
        ("total", lambda: (floats(100), floats(1)), "ran"),
    ],
)
def test_a_bundle_runs_and_refuses_exactly_as_its_source_does(both, name, make, code):
    wanted, found = (outcome(getattr(module, name), make()) for module in both)
    assert found == wanted and found[0] == code


def test_a_bundles_module_names_its_kernels(both):
    assert [kernel.name for kernel in both[1]] == ["strided", "narrow", "pick", "shift", "total"]
    assert not hasattr(both[1], "absent")


def build(cli, *words, output="k.tbb", **options):
    return cli("build", "k.tb", "--instance", "scale", *words, "-o", output, **options)


def test_python_names_instances_with_and_without_values(tmp_path):
    module, path = tb.compile(CHECKED), tmp_path / "k.tbb"
    tb.build(module, path, "cpu", [module.narrow, (module.shift, {"x": tb.f32})])
    built = {k["name"] for k in tb.list_bundle(path)["kernels"] if k["specialisations"]}
    assert built == {"narrow", "shift"}


def test_python_refuses_what_is_no_instance(tmp_path):
    module = tb.compile(CHECKED)
    for instance in "shift", 3, (module.shift,), (module.shift, "x"), ("shift", {}):
        with pytest.raises(tb.Error, match="an instance is a kernel"):
            tb.build(module, tmp_path / "k.tbb", "cpu", [instance])


def test_every_command_takes_a_bundle_with_no_source_and_compiles_nothing(cli, monkeypatch):
    build(cli, "--target", "cpu")
    Path("k.tb").unlink()
    monkeypatch.setenv("TILEBOUND_CACHE_DIR", "empty")
    np.save("x.npy", floats(37))
    cli("run", "k.tbb", "scale", "x=x.npy", "y=y.npy:f32[37]", "--device", "cpu")
    assert (np.load("y.npy") == 2 * floats(37)).all()
    cli("bench", "k.tbb", "scale", "x=x.npy", "y=f32[37]", "--device", "cpu", "--seconds", "1e-4")
    cli("check", "k.tbb")
    assert "y[i:i+16] = x[i:i+16] * by" in cli("explain", "k.tbb", "scale", "--html").stdout
    assert not Path("empty").exists()


def test_the_bytes_depend_on_no_path_cache_or_order(cli, monkeypatch, tmp_path):
    build(cli, "--target", "cpu", "--target", "sim:cuda")
    other = tmp_path / "dossier séparé"
    other.mkdir()
    shutil.copy("k.tb", other)
    monkeypatch.setenv("TILEBOUND_CACHE_DIR", "")
    targets = ["--target", "sim:cuda", "--target", "cpu", "--target", "cpu"]
    cli("build", other / "k.tb", *targets, "--instance", "scale", "-o", other / "b.tbb")
    assert (other / "b.tbb").read_bytes() == Path("k.tbb").read_bytes()
    cli("build", "k.tbb", *targets, "--instance", "scale", "-o", "again.tbb")
    assert Path("again.tbb").read_bytes() == Path("k.tbb").read_bytes()


def test_list_shows_each_instance(cli):
    build(cli, "--target", "cpu:neon", "--instance", "copy x=f16[4, 32],y=f32")
    report = json.loads(cli("list", "k.tbb", "--json").stdout)
    assert report == tb.list_bundle("k.tbb")
    assert report["version"] == 2 and report["targets"] == ["cpu:neon"]
    instances = {each["instance"] for k in report["kernels"] for each in k["specialisations"]}
    assert instances == {"copy x=f16 y=f32", "scale x=f32 y=f32 STEP=16 on=True"}
    text = cli("list", "k.tbb").stdout
    assert "`y` is `x`; variants" in text and "pick: only its source" in text


def test_a_node_takes_the_best_level_that_it_can_run(cli):
    own = tb.device("cpu").arch
    foreign = "avx2" if own == "neon" else "neon"
    arguments = ["run", "k.tbb", "scale", "x=x.npy", "y=y.npy:f32[5]", "--device", "cpu"]
    np.save("x.npy", floats(5))
    build(cli, "--target", f"cpu:{foreign}")
    error = cli.refused(*arguments)
    assert f"holds `cpu:{foreign}`" in error and f"needs `cpu:{own}`" in error
    lowest = "neon" if own == "neon" else "sse4"
    build(cli, "--target", f"cpu:{foreign}", "--target", f"cpu:{lowest}")
    cli(*arguments)
    assert (np.load("y.npy") == 2 * floats(5)).all()


@pytest.mark.parametrize(
    "words, status, message",
    [
        (["-o", "k.tbb"], 2, "--target"),
        (["--target", "cpu", "-o", "k.tb"], 2, "replace its source"),
        (["--target", "cpu", "-o", "absent/k.tbb"], 1, "cannot write"),
        (["--target", "cpu", "--instance", "x=f32", "-o", "k.tbb"], 2, "kernel's name"),
        (["--target", "cpu", "--instance", "scael", "-o", "k.tbb"], 1, "`scale`"),
        (["--target", "cpu", "--instance", "scale x=f16", "-o", "k.tbb"], 1, "error[type]"),
        (["--target", "tpu", "-o", "k.tbb"], 1, "no backend `tpu`"),
    ],
)
def test_a_wrong_build_writes_nothing(cli, words, status, message):
    assert message in cli.refused("build", "k.tb", *words, status=status)


def test_a_kernel_that_refuses_its_default_dtype_asks_for_an_instance(cli):
    Path("half.tb").write_text(
        "@kernel\ndef k(y: Out[Float, 1]):\n    require(y.dtype == bf16)\n"
        "    for i in grid(y.shape[0]):\n        y[i] = 1.0\n"
    )
    assert "as instances" in cli.refused("build", "half.tb", "--target", "cpu", "-o", "k.tbb")


def test_a_kernel_that_can_never_run_fails_the_build(cli):
    Path("racy.tb").write_text(
        "@kernel\ndef k(y: Out[f32, 1]):\n    require(y.shape[0] >= 256)\n"
        "    for i in grid(range(0, y.shape[0], 64)):\n        y[i:i+128] = 1.0\n"
    )
    error = cli.refused("build", "racy.tb", "--target", "cpu", "-o", "k.tbb")
    assert "error[race]" in error and "racy.tb:5" in error
