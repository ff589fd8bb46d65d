"""pip makes a wheel from a git repository, and it works on its own."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

# What the manylinux policies let a wheel count on.
SYSTEM_LIBRARY = re.compile(r"(libc|libm|libdl|libpthread|libstdc\+\+|libgcc_s|ld-linux.*)\.so.*")


def commit_working_tree(outside):
    repository = outside.folder / "repository"
    for name in outside(
        "git", "-C", outside.source, "ls-files", "-coz", "--exclude-standard"
    ).split("\0"):
        if (outside.source / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(outside.source / name, repository / name)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]]:
        outside(*git, *words)
    return repository


@pytest.fixture(scope="module")
def venv(outside):
    """An environment that has the wheel, NumPy and nothing else."""
    launcher = Path(__file__).with_name("reuse_object")
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    outside(
        *pip,
        *["wheel", "--no-deps", "--no-index", "--no-build-isolation"],
        f"git+{commit_working_tree(outside).as_uri()}",
        CMAKE_ARGS=f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}",
        REUSED_BUILD=str(outside.build),
    )
    (wheel,) = outside.folder.glob("tilebound-*.whl")

    folder = outside.folder / "venv"
    outside(sys.executable, "-m", "venv", "--without-pip", folder)
    outside(*pip, "--python", folder / "bin/python", "install", "--no-index", wheel)
    (packages,) = folder.glob("lib/*/site-packages")
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / path.name).symlink_to(path)
    yield folder
    shutil.rmtree(folder)
    wheel.unlink()


@pytest.fixture
def package(venv):
    (folder,) = venv.glob("lib/*/site-packages/tilebound")
    return folder


def test_the_readmes_example(outside, venv):
    example = (outside.source / "README.md").read_text().split("```python\n")[1].split("```")[0]
    checks = (
        "z = np.empty_like(x); tb.kernels.softmax(x, z)\n"
        "e = np.exp(x); assert np.allclose(y, e / e.sum(1, keepdims=True)) and np.allclose(y, z)\n"
        "print(tb.__file__)"
    )
    text = outside(venv / "bin/python", "-c", example + checks)
    assert "proven" in text and str(venv) in text


def test_the_command_finds_every_plugin(outside, venv, package):
    report = json.loads(outside(venv / "bin/tilebound", "devices", "--json"))
    backends = {backend["name"]: backend for backend in report["backends"]}
    assert backends.keys() == {"cpu", "cuda", "debug", "hip", "sim"}
    assert all(Path(backend["path"]).is_relative_to(package) for backend in backends.values())
    assert "gfx942" in backends["hip"]["archs"]


def test_it_has_headers_stubs_and_licences(package):
    for name in [
        *["py.typed", "_native.pyi", "include/tilebound.h", "include/tilebound_plugin.h"],
        *["lib/cmake/tilebound/tilebound-config.cmake", "share/doc/tilebound/licenses/oneTBB.txt"],
    ]:
        assert (package / name).is_file()


def test_it_needs_only_the_systems_c_and_cpp_libraries(outside, package):
    binaries = [package / "bin/tilebound", *package.rglob("*.so")]
    assert len(binaries) >= 9
    for binary in binaries:
        for name, path in re.findall(r"(\S+) => (\S+)", outside("ldd", binary)):
            assert SYSTEM_LIBRARY.fullmatch(name) or path.startswith(str(package)), (binary, name)
