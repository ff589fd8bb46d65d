"""What mypy and pyright make of decorated kernels, which the compiler must take too."""

import ast
import importlib.util
import json
import os
import pathlib
import re
import subprocess
import sys

import numpy as np
import pytest

import tilebound as tb

GOOD = """\
from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final

import tilebound as tb
from tilebound import Const, In, Index, InOut, Out, f32, grid

TILE: Final = 8
WIDE = tb.f64


def mapped(f: Callable[[tb.Tile], tb.Tile], t: tb.Tile, by: float | None = None) -> tb.Tile:
    return f(t) if by is None else f(t) * by


def moments(row: In[tb.Float, 1], n: Index) -> tuple[tb.Tile, tb.Tile]:
    total: tb.Tile = 0
    top = -tb.inf
    for j in range(0, n, TILE):
        total += tb.sum(row[j : j + TILE].astype(WIDE), axis=0)
        top = max(top, tb.max(row[j : j + TILE]))
    return total / n, top


@tb.kernel
def summary(
    x: In[f32, 2],
    out: tb.Out[tb.Float, 1],
    calls: "InOut[tb.i32, 0]",
    scale: f32 = math.pi,
    B: Const = tb.tune(4, TILE),
) -> None:
    M, N = x.shape
    tb.require(out.shape[0] == M, x.dtype in tb.Float, x.dtype == f32)
    for r in grid(M, threads=32):
        mean, top = moments(x.at[r], N)
        ones = tb.full((B, B), 1, f32)
        out[r] = mapped(lambda t: f32(t), mean, 2.0) * scale + top + (ones @ ones.T)[0, 0]
        calls.atomic_add(1)


@tb.kernel
def clear(y: Out[tb.u4, 1]) -> None:
    for i, _ in tb.points(y.shape[0], 1):
        y[i] = tb.u4(0)


def host(x: object, storage: object) -> str:
    clear.on("debug")(tb.packed(storage, tb.u4, (4,)))
    tb.torch_op(summary)(x, x, x)
    tb.jax_call(summary, x)(x, x)
    return summary.batched().name
"""
STARRED = """\
from tilebound import *

@kernel
def normalize(x: In[Float, 2], out: Out[Float, 2], keep: bool = True) -> None:
    rows, n = x.shape
    W = const(next_pow2(n))
    for r in grid(rows):
        v = f32(x[r, 0:W])
        out[r, 0:W] = v / max(abs(v), axis=0) + sum(v, axis=0, keepdims=True)
"""
BAD = """\
import tilebound as tb

@tb.kernel
def k(x: tb.In[tb.f33, 1]) -> None:  # wrong
    for i in tb.grid(4, thread=32):  # wrong
        x[i] = tb.epx(x[i])  # wrong
        x[i] = tb.where(x[i], 1)  # wrong
"""


@pytest.fixture
def folder(tmp_path):
    for name, text in {"good": GOOD, "starred": STARRED, "bad": BAD}.items():
        (tmp_path / f"{name}.py").write_text(text)
    return tmp_path


def run(tool, folder, *flags):
    if importlib.util.find_spec(tool) is None:
        pytest.skip(f"{tool} is not installed")
    environment = os.environ | {"PYTHONPATH": str(pathlib.Path(tb.__file__).parents[1])}
    command = [sys.executable, "-m", tool, *flags, "."]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True
    ).stdout


def wrong_lines():
    return {("bad.py", k) for k, line in enumerate(BAD.splitlines(), 1) if "# wrong" in line}


def test_mypy_finds_the_mistakes_and_nothing_else(folder):
    report = run("mypy", folder, "--strict")
    found = {(file, int(line)) for file, line in re.findall(r"^(\S+):(\d+): error", report, re.M)}
    assert found == wrong_lines(), report


def test_pyright_finds_the_mistakes_and_nothing_else(folder):
    settings = {"strict": ["good.py"], "reportWildcardImportFromLibrary": False}
    (folder / "pyrightconfig.json").write_text(json.dumps(settings))
    report = json.loads(run("pyright", folder, "--outputjson", "--pythonpath", sys.executable))
    found = {
        (os.path.basename(each["file"]), each["range"]["start"]["line"] + 1)
        for each in report["generalDiagnostics"]
    }
    assert found == wrong_lines(), report


def test_the_compiler_takes_what_the_checkers_accept(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    x, out, calls = np.ones((2, 20), np.float32), np.zeros(2), np.zeros((), np.int32)
    importlib.import_module("good").summary(x, out, calls, 3.0)
    assert out.tolist() == [11, 11] and calls == 2
    importlib.import_module("starred").normalize(x, x)
    assert (x == 21).all()


def test_a_quoted_annotation_that_is_wrong_points_at_itself():
    @tb.kernel
    def k(x: "tb.In[tb.f32, 1]", y: "tb.Out[tb.f33, 1]"):
        pass

    with pytest.raises(tb.Error, match="f33") as raised:
        k()
    line = pathlib.Path(__file__).read_text().splitlines()[raised.value.line - 1]
    assert line[raised.value.column - 1 :].startswith("tb.f33")


def test_the_stub_has_each_of_the_languages_names():
    stub = ast.parse(pathlib.Path(tb.language.__file__).with_suffix(".pyi").read_text())
    names = {node.target.id for node in stub.body if isinstance(node, ast.AnnAssign)}
    names |= {node.name for node in stub.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    public = {name for name in vars(tb.language) if not name.startswith("_")}
    assert names - {"_Same"} == public - {"In", "Out", "InOut"}
