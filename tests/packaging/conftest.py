import os
import subprocess
from pathlib import Path

import pytest

import tilebound as tb


class Outside:
    """Runs commands in a folder away from the checkout, with nothing of it in the environment."""

    source = Path(__file__).parents[2]
    build = Path(tb.__file__).parents[2]

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *command, **variables):
        hidden = ("PYTHONPATH", "LD_LIBRARY_PATH")
        environment = {name: value for name, value in os.environ.items() if name not in hidden}
        result = subprocess.run(
            command, cwd=self.folder, env=environment | variables, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    return Outside(tmp_path_factory.mktemp("outside"))
