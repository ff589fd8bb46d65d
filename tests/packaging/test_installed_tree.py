"""Programs and a backend are built against an installed tree, after it has been moved."""

import json
import shlex
import shutil

import pytest


@pytest.fixture(scope="module")
def prefix(outside):
    outside("cmake", "--install", outside.build, "--prefix", outside.folder / "staged")
    moved = (outside.folder / "staged").rename(outside.folder / "moved")
    yield moved
    shutil.rmtree(moved)


def build_project(outside, prefix, name):
    outside("cmake", "-S", name, "-B", f"{name}/build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    outside("cmake", "--build", f"{name}/build")
    return outside.folder / name / "build"


def test_nothing_leads_back_to_the_checkout(outside, prefix):
    for path in [*prefix.glob("lib/cmake/*/*"), *prefix.glob("lib/pkgconfig/*")]:
        assert str(outside.source) not in path.read_text() and "staged" not in path.read_text()
    report = json.loads(outside(prefix / "bin/tilebound", "devices", "--json"))
    assert {backend["name"]: backend["path"] for backend in report["backends"]} == {
        name: str(prefix / f"lib/tilebound/libtilebound_{name}.so")
        for name in ["cpu", "cuda", "debug", "hip", "sim"]
    }


def test_c_with_pkg_config(outside, prefix):
    search = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = shlex.split(outside("pkg-config", "--cflags", "--libs", "tilebound", **search))
    outside("cc", "-std=c99", outside.source / "frontend_api/examples/saxpy.c", *flags, "-osaxpy")
    assert "y[999] = 2997" in outside("./saxpy")


def test_c_and_cpp_with_cmake(outside, prefix):
    project = shutil.copytree(outside.source / "tests/packaging/consumer", outside.folder / "user")
    for name in ["saxpy.c", "row_sums.cpp"]:
        shutil.copy(outside.source / "frontend_api/examples" / name, project)
    build = build_project(outside, prefix, "user")
    assert "y[999] = 2997" in outside(build / "saxpy")
    assert "row 2: 24950" in outside(build / "row_sums")


def test_rust(outside, prefix):
    crate = shutil.copytree(
        outside.source / "frontend_api/rust",
        outside.folder / "crate",
        ignore=shutil.ignore_patterns("target"),
    )
    user = outside.folder / "rust_user"
    (user / "src").mkdir(parents=True)
    shutil.copy(crate / "examples/softmax.rs", user / "src/main.rs")
    (user / "Cargo.toml").write_text(
        '[package]\nname = "user"\nversion = "1.0.0"\nedition = "2021"\n'
        '[dependencies]\ntilebound = { path = "../crate" }\n'
    )

    def cargo(command, folder, **variables):
        words = ["cargo", command, "--offline", "--manifest-path", folder / "Cargo.toml"]
        words += ["--target-dir", "target"]
        return outside(*words, PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"), **variables)

    assert "test result: ok" in cargo("test", crate)
    text = cargo("run", user, LD_LIBRARY_PATH=str(prefix / "lib"))
    assert "y[2, 999] = 0.001" in text and "error[contract]" in text


def test_the_example_backend_builds_against_the_sdk_and_conforms(outside, prefix):
    shutil.copytree(prefix / "share/tilebound/example", outside.folder / "vendor")
    plugin = build_project(outside, prefix, "vendor") / "libtilebound_example.so"
    report = json.loads(outside(prefix / "bin/tilebound", "conform", plugin, "--json"))
    outcomes = {check["name"]: check["outcome"] for check in report["checks"]}
    assert outcomes["example/bounds/ragged"] == outcomes["example/products/f16"] == "passed"
    assert outcomes["example/packed/from_i4"] == "refused"
