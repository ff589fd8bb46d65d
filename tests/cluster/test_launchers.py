"""Ranks on unlike backends, from one file, give the result of one device under real launchers."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import slurm

import tilebound as tb

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "frontend_api/examples/mpi/spread.tb"
PROGRAM = Path(tb.__file__).parent / "bin/example_spread"
SIZE = 260
VARIABLES = {
    "TILEBOUND_CONFIG": ROOT / "configs/rehearsal.toml",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": 1,
}
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]

pytestmark = pytest.mark.skipif(
    not (PROGRAM.exists() and shutil.which("mpirun")), reason="Open MPI is not installed"
)


def expected_sums():
    def small_numbers(*shape):
        row, column = np.indices(shape)
        return (row * row + 3 * column + row * column // 7) % 5 - 2

    half = SIZE // 2
    plate = (np.multiply(*np.indices((SIZE, half))) % 97).astype(np.float32)
    for _ in range(6):
        x = np.pad(plate, 1)
        plate = ((x[:-2, 1:-1] + x[2:, 1:-1]) + (x[1:-1, :-2] + x[1:-1, 2:])) / 4
    product = small_numbers(SIZE, half + 1) @ small_numbers(half + 1, half)
    return {"matmul": product.sum(), "stencil": plate.sum(dtype=np.float64)}


def check_output(text, devices):
    for job, total in expected_sums().items():
        ranks = sorted(re.findall(rf"{job}: rank (\d) on (\S+) has", text))
        assert [device for _, device in ranks] == devices, text
        verdict = f"{len(devices)} ranks give the result of {devices[0]} alone"
        assert f"{job}: {verdict}; the sum is {total:.4f}" in text
    assert f"[0:{SIZE}," not in text, "some rank holds all the rows"


@pytest.fixture(scope="module", params=["source", "bundle"])
def kernels(request, run, tmp_path_factory):
    if request.param == "source":
        return SOURCE
    targets = ["--target", "cpu", "--target", "sim:cuda"]
    bundle = tmp_path_factory.mktemp("bundle") / "spread.tbb"
    run("tilebound", "build", SOURCE, *targets, "--shares", "-o", bundle)
    return bundle


def run_job(run, launcher, kernels, cache, variables=()):
    variables = VARIABLES | {"TILEBOUND_CACHE_DIR": cache} | dict(variables)
    return run(*launcher, PROGRAM, kernels, str(SIZE), variables=variables).stdout


def has_compiled(cache):
    return any(path.is_file() for path in cache.rglob("*"))


def test_mpirun(run, kernels, tmp_path):
    # `debug` always works from the source.
    devices = ["cpu", "sim:cuda", "debug"] if kernels == SOURCE else ["cpu", "sim:cuda"]
    check_output(
        run_job(run, [*MPIRUN, "-n", str(len(devices))], kernels, tmp_path / "cache"), devices
    )
    assert has_compiled(tmp_path / "cache") == (kernels == SOURCE)


@pytest.fixture(scope="module")
def cluster():
    if reason := slurm.why_unavailable():
        pytest.skip(reason)
    with slurm.cluster() as variables:
        yield variables


def test_slurm(run, cluster, kernels, tmp_path):
    srun = ["srun", "--mpi=pmix", "--nodes=2", "--ntasks-per-node=2"]
    text = run_job(run, srun, kernels, tmp_path / "cache", cluster)
    check_output(text, ["cpu", "sim:cuda", "cpu", "sim:cuda"])
    assert has_compiled(tmp_path / "cache") == (kernels == SOURCE)


def test_a_rank_with_no_device_ends_the_job(run, tmp_path):
    (tmp_path / "site.toml").write_text('[[rule]]\nwhen.local_rank = 1\nruntime.device = "cuda:99"')
    variables = VARIABLES | {"TILEBOUND_CONFIG": tmp_path / "site.toml"}
    result = run(*MPIRUN, "-n", "2", PROGRAM, SOURCE, variables=variables, succeeds=False)
    assert "error[target]" in result.stderr and "site.toml:3" in result.stderr
