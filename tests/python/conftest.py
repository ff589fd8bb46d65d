"""Fixtures that run a test on every device.

def test_add(device):
    out = np.zeros(5, np.float32)
    device.run(tb.kernels.add, x, y, out)    # NumPy views in, results back in `out`
"""

import contextlib

import numpy as np
import pytest

import tilebound as tb

DEVICES = ["cpu", "debug", "sim:cuda", "cuda:0"]


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        names = metafunc.config.getoption("--device") or getattr(
            metafunc.module, "DEVICES", DEVICES
        )
        metafunc.parametrize("device", names, indirect=True)


def allocation_of(array):
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def bytes_of(allocation):
    return allocation.ravel(order="K").view(np.uint8)


class Device:
    def __init__(self, name):
        self.name = name
        self.is_gpu = name.startswith("cuda")
        self.is_interpreted = name.startswith(("debug", "sim"))

    @contextlib.contextmanager
    def place(self, *values):
        """Yields `values` with their NumPy views on the device, strides and overlaps included.

        On leaving, it waits for the device and brings the contents back.
        """
        copies = {}

        def move(value):
            if not (self.is_gpu and isinstance(value, np.ndarray)):
                return value
            import cupy

            host = allocation_of(value)
            if id(host) not in copies:
                copies[id(host)] = host, cupy.asarray(bytes_of(host))
            offset = value.ctypes.data - host.ctypes.data if value.size else 0
            pointer = copies[id(host)][1].data + offset
            return cupy.ndarray(value.shape, value.dtype, pointer, value.strides)

        try:
            yield [move(value) for value in values]
            tb.synchronize()
        finally:
            for host, copy in copies.values():
                if host.flags.writeable:
                    bytes_of(host)[...] = copy.get()

    def run(self, kernel, /, *args, **named):
        with self.place(*args, *named.values()) as placed:
            by_name = dict(zip(named, placed[len(args) :], strict=True))
            kernel.on(self.name)(*placed[: len(args)], **by_name)


@pytest.fixture
def device(request):
    device = Device(request.param)
    if device.is_gpu:
        if device.name not in [present.name for present in tb.devices()]:
            pytest.skip("no CUDA device")
        pytest.importorskip("cupy")
    return device
