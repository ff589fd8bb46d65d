import os
import tempfile


def pytest_addoption(parser):
    parser.addoption("--device", action="append", help="test this device alone; may be repeated")


def pytest_configure(config):
    """Keeps the user's cache and configuration out of the tests, and out of their collection."""
    cache = tempfile.TemporaryDirectory(prefix="tilebound-tests-")
    config.add_cleanup(cache.cleanup)
    os.environ["TILEBOUND_CACHE_DIR"] = cache.name
    os.environ.pop("TILEBOUND_CONFIG", None)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # JAX shares the GPU with the rest.
