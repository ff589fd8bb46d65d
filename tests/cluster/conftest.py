import os
import subprocess
from pathlib import Path

import pytest

import tilebound as tb

PROGRAMS = Path(tb.__file__).parent / "bin"
# The tests may themselves be running in a job.
LAUNCHERS = ("SLURM_", "OMPI_", "PMIX_", "PMI_", "MPI_", "LOCAL_RANK")


@pytest.fixture(scope="session")
def run():
    """Runs a command with some more variables, and with the built programs on its path."""

    def run(*command, variables=None, succeeds=True, **options):
        own = {name: text for name, text in os.environ.items() if not name.startswith(LAUNCHERS)}
        own |= {name: str(value) for name, value in (variables or {}).items()}
        own["PATH"] = f"{PROGRAMS}:{own['PATH']}"
        result = subprocess.run(
            command, capture_output=True, text=True, env=own, timeout=300, **options
        )
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        return result

    return run
