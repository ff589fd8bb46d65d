"""Plays PyTorch for ROCm: it loads a HIP runtime itself, and exports tensors as PyTorch does.

Prints the device and the stream of two launches, between which the current stream changes.
"""

import ctypes
import sys
from ctypes import POINTER, c_int, c_int64, c_uint8, c_uint16, c_uint32, c_void_p

import tilebound as tb

ROCM = 10
SHAPE, STRIDES = c_int64(100), c_int64(1)
first_stream = 0x1000


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int * 2),
        ("ndim", c_int),
        ("code_and_bits", c_uint8 * 2),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_int64),
    )


@ctypes.PYFUNCTYPE(c_int, ctypes.py_object, POINTER(DLTensor))
def describe(tensor, out):
    extents = ctypes.pointer(SHAPE), ctypes.pointer(STRIDES)
    out[0] = DLTensor(tensor.address, (ROCM, 1), 1, (2, 32), 1, *extents, 0)
    return 0


@ctypes.PYFUNCTYPE(c_int, c_int, c_int, POINTER(c_void_p))
def current_stream(kind, index, out):
    out[0] = first_stream + index if kind == ROCM else None
    return 0


class ExchangeApi(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("unused", c_void_p * 4),
        ("describe", type(describe)),
        ("current_stream", type(current_stream)),
    )


API = ExchangeApi((1, 2), describe=describe, current_stream=current_stream)
API_NAME = b"dlpack_exchange_api"
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Tensor:
    __dlpack_c_exchange_api__ = new_capsule(ctypes.addressof(API), API_NAME, None)

    def __init__(self, address):
        self.address = address


runtime = ctypes.CDLL(sys.argv[1])
tensors = Tensor(0x10000), Tensor(0x20000), Tensor(0x30000)
for first_stream in (0x1000, 0x2000):  # noqa: B007
    tb.kernels.add(*tensors)
    stream = c_void_p()
    print(runtime.device_of_last_launch(ctypes.byref(stream)), hex(stream.value))
