"""A kernel with its arguments, as plain data, and how to run it between guard pages."""

import contextlib
import ctypes
import functools
import mmap
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

import tilebound as tb

DTYPES = {
    "bool": np.bool_,
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
}
PACKED = ["i4", "u4", "f4e2m1"]
CANARY = 0x4D

libc = ctypes.CDLL(None)
libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


@dataclass(frozen=True)
class Buffer:
    """Whole numbers in `low..high`. It touches the guard page after it, or with `gap` begins that
    many elements past the one before it. Packed elements have any bits."""

    dtype: str
    size: int
    low: int
    high: int
    seed: int
    gap: int | None = None
    is_sorted: bool = False


@dataclass(frozen=True)
class View:
    """Of the buffer of that number, in elements."""

    buffer: int
    offset: int
    shape: tuple
    strides: tuple


@dataclass(frozen=True)
class Case:
    """The kernel is named `k`. Each argument is a `View` or a number."""

    source: str
    buffers: tuple
    arguments: tuple

    def as_test(self, check):
        """Python text that runs `check`, a call with `case` among its arguments."""
        lines = ["def test_found_case():", "    case = Case(", f'        """\\\n{self.source}""",']
        lines += [f"        {self.buffers},", f"        {self.arguments},", "    )", f"    {check}"]
        return "\n".join(lines)


@dataclass
class Outcome:
    error: tb.Error | None
    contents: list
    """Of each buffer, afterwards."""
    canaries_live: bool

    @property
    def code(self):
        return self.error.code if self.error else "ok"

    @property
    def has_raced(self):
        """As `debug` saw while it ran."""
        return self.code == "fault" and " meet in " in self.error.message


class GuardedPages:
    """A buffer in whole pages, with canaries in the slack and a forbidden page on each side."""

    def __init__(self, buffer):
        self.packed = buffer.dtype if buffer.dtype in PACKED else None
        if self.packed:
            buffer = replace(buffer, dtype="u8", size=(buffer.size + 1) // 2, low=0, high=255)
        self.dtype = np.dtype(DTYPES[buffer.dtype])
        size = buffer.size * self.dtype.itemsize
        gap = (buffer.gap or 0) * self.dtype.itemsize
        room = -(-(gap + size) // mmap.PAGESIZE) * mmap.PAGESIZE
        mapping = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
        for page in (0, mmap.PAGESIZE + room):
            assert libc.mprotect(mapping.ctypes.data + page, mmap.PAGESIZE, 0) == 0
        self.bytes = mapping[mmap.PAGESIZE : mmap.PAGESIZE + room]
        self.bytes[:] = CANARY
        self.start = room - size if buffer.gap is None else gap
        self.end = self.start + size
        self.elements = self.bytes[self.start : self.end].view(self.dtype)
        random = np.random.default_rng(buffer.seed)
        self.elements[:] = random.integers(buffer.low, buffer.high + 1, buffer.size)
        if buffer.is_sorted:
            self.elements.sort()

    def canaries_live(self):
        return (self.bytes[: self.start] == CANARY).all() and (
            self.bytes[self.end :] == CANARY
        ).all()

    def view(self, view, on_gpu=None):
        if self.packed:
            storage = (self.bytes if on_gpu is None else on_gpu)[self.start : self.end]
            return tb.packed(storage, self.packed, view.shape, view.strides, view.offset)
        strides = [stride * self.dtype.itemsize for stride in view.strides]
        first = self.start + view.offset * self.dtype.itemsize
        if on_gpu is None:
            return np.ndarray(view.shape, self.dtype, self.bytes, first, strides)
        import cupy

        pointer = on_gpu.data + first
        code = Retyped.CODES.get(self.dtype.name)
        array = cupy.ndarray(
            view.shape, f"u{self.dtype.itemsize}" if code else self.dtype, pointer, strides
        )
        return Retyped(array, code) if code else array


class Retyped:
    """An array of unsigned integers that calls itself a float which its library does not have."""

    CODES = {"bfloat16": 4, "float8_e4m3fn": 10, "float8_e5m2": 12}  # noqa: RUF012
    CODE_OFFSET = 20  # Of `dtype.code`, in a DLTensor.

    def __init__(self, array, code):
        self.array, self.code = array, code

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **_):
        capsule = self.array.__dlpack__()
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_uint8.from_address(tensor + self.CODE_OFFSET).value = self.code
        return capsule


@functools.lru_cache(maxsize=2)
def kernel_in(source):
    return tb.compile(source).k


def run(case, device):
    """On fresh memory."""
    pages = [GuardedPages(buffer) for buffer in case.buffers]
    on_gpu = [None] * len(pages)
    if device.startswith("cuda"):
        import cupy

        on_gpu = [cupy.asarray(each.bytes) for each in pages]
    arguments = [
        pages[each.buffer].view(each, on_gpu[each.buffer]) if isinstance(each, View) else each
        for each in case.arguments
    ]
    error = None
    try:
        kernel_in(case.source).on(device)(*arguments)
        tb.synchronize()
    except tb.Error as raised:
        error = raised.with_traceback(None)
        with contextlib.suppress(tb.Error):
            tb.synchronize()  # A fault behind the error would fail the next case.
    for each, copy in zip(pages, on_gpu, strict=True):
        if copy is not None:
            each.bytes[:] = copy.get()
    contents = [each.elements.copy() for each in pages]
    return Outcome(error, contents, all(each.canaries_live() for each in pages))
