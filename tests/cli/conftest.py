import subprocess
from pathlib import Path

import pytest

import tilebound as tb

SOURCE = """\
@kernel
def copy(x: In[Any, 2], y: Out[Any, 2]):
    require(y.shape == x.shape)
    for i, j in grid(range(0, x.shape[0], 4), range(0, x.shape[1], 16)):
        y[i:i+4, j:j+16] = x[i:i+4, j:j+16]

@kernel
def scale(x: In[f32, 1], y: Out[f32, 1], by: f32 = 2.0, STEP: Const = 16, on: Const = True):
    for i in grid(range(0, y.shape[0], STEP)):
        if on:
            y[i:i+16] = x[i:i+16] * by

@kernel
def pick(x: In[f32, 1], ids: In[i32, 1], y: Out[f32, 1], z: Out[f32, 1]):
    for i in grid(ids.shape[0]):
        y[i] = x[ids[i]]
        z[i] = 1.0

@kernel
def bump(x: InOut[f32, 0], B: Const = tune(1, 2)):
    for _ in grid(1):
        x[()] = x[()] + 1
"""


class Command:
    """Runs `tilebound` in a folder of its own, which holds k.tb."""

    program = Path(tb.__file__).parent / "bin" / "tilebound"

    def __call__(self, *words, status=0, **options):
        result = subprocess.run(
            [self.program, *words], capture_output=True, text=True, errors="replace", **options
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def refused(self, *words, status=1, **options):
        """Returns the error's text, having checked that no file has changed or appeared."""

        def files():
            return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

        before = files()
        result = self(*words, status=status, **options)
        assert files() == before
        return result.stderr


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.tb").write_text(SOURCE)
    return Command()
