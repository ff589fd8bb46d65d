import os
import tempfile
from importlib.util import find_spec
from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--device", action="append", help="test this device alone; may be repeated")


def pytest_configure(config):
    """Keeps the user's cache and configuration out of the tests, and out of their collection."""
    cache = tempfile.TemporaryDirectory(prefix="tilebound-tests-")
    config.add_cleanup(cache.cleanup)
    os.environ["TILEBOUND_CACHE_DIR"] = cache.name
    os.environ.pop("TILEBOUND_CONFIG", None)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # JAX shares the GPU with the rest.
    if any(name.startswith("sim_amdgpu") for name in config.getoption("--device") or []):
        build = Path(find_spec("tilebound").origin).parents[2]
        path = Path(cache.name, "tilebound.toml")
        path.write_text(f'runtime.plugin_paths = ["{build}/tests/hip_ir"]')
        os.environ["TILEBOUND_CONFIG"] = str(path)
