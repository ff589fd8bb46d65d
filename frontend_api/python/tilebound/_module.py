"""The ways to get kernels: from text, from a file and from a Python function."""

import os
import sys
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from . import _native
from ._errors import NoSuchKernel, refusal
from ._kernel import Kernel, from_handle
from ._native import KernelHandle


class Module:
    """Its kernels are its attributes, and iterating gives them in the order of the source."""

    def __init__(self, handles: list[KernelHandle]) -> None:
        vars(self).update((handle.name, from_handle(handle)) for handle in handles)

    def __getattr__(self, name: str) -> Kernel:
        fix = f"its kernels are: {', '.join(vars(self))}" if vars(self) else "mark one `@kernel`"
        raise refusal("type", f"the module has no kernel `{name}`", fix, kind=NoSuchKernel)

    def __iter__(self) -> Iterator[Kernel]:
        return iter(vars(self).values())

    def __repr__(self) -> str:
        return f"<module of kernels: {', '.join(vars(self))}>"


def compile(source: str | bytes, name: str = "<source>") -> Module:
    """Parses `source`. Errors cite it as `name`."""
    if not isinstance(source, str | bytes):
        message = f"the source must be text, not a `{type(source).__name__}`"
        raise refusal("type", message, "`tb.load` takes a path, and `tb.kernel` a function")
    # The runtime says where a text is not UTF-8.
    data = source.encode(errors="surrogatepass") if isinstance(source, str) else source
    return Module(_native.compile(data, _printable(name), 1))


def load(path: str | os.PathLike[str]) -> Module:
    """Parses a `.tb` file."""
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise refusal("io", f"cannot read {_printable(path)}: {error.strerror}") from error
    return compile(source, os.fspath(path))


def kernel(function: Callable[..., Any]) -> Kernel:
    """Makes a kernel of a function, with the plain functions and the constants that it names.

    They are read when the kernel is first used, so a helper may stand further down the file.
    """
    if not isinstance(function, FunctionType):
        raise refusal("type", f"`tb.kernel` takes a function, not a `{type(function).__name__}`")
    # A name that only the signature uses is in no closure. Tensors are not kept alive for it.
    caller = sys._getframe(1)
    local_names = {} if caller.f_locals is caller.f_globals else caller.f_locals
    enclosing = {k: v for k, v in local_names.items() if not hasattr(type(v), "__dlpack__")}

    def resolve() -> KernelHandle:
        from ._capture import capture  # `ast` and `inspect` would double the package's import time.

        source, file, first_line = capture(function, enclosing)
        (handle,) = _native.compile(source.encode(), _printable(file), first_line)
        result._resolve = lambda: handle  # Lets go of the enclosing function's values.
        return handle

    result = Kernel(resolve)
    result.__doc__ = function.__doc__
    result._file = _printable(function.__code__.co_filename)
    return result


def _printable(path: str | os.PathLike[str]) -> str:
    return os.fsencode(path).decode(errors="replace")
