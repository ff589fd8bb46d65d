import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--device", action="append", help="test this device alone; may be repeated")


@pytest.fixture(scope="session", autouse=True)
def private_runtime(tmp_path_factory):
    """Keeps the user's cache and configuration out of the tests."""
    os.environ["TILEBOUND_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("TILEBOUND_CONFIG", None)
