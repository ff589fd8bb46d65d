"""The ways to get kernels: from text, from a file and from a Python function."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import FunctionType
from typing import Any

from . import _native
from ._errors import Error, NoSuchKernel, refusal
from ._kernel import Kernel, from_handle
from ._native import KernelHandle, ModuleHandle


class Module:
    """Its kernels are its attributes, and iterating gives them in the order of the source."""

    __slots__ = ("__dict__", "__handle", "__weakref__")  # The dict is for kernels alone.

    def __init__(self, handle: ModuleHandle) -> None:
        self.__handle = handle

    def __getattr__(self, name: str) -> Kernel:
        """Makes a kernel when it is first named, so a bundle costs only what is used of it."""
        if name == "_Module__handle":  # Not set yet, as in a copy that is being made.
            raise AttributeError(name)
        try:
            found = from_handle(self.__handle.kernel(name))
        except Error as error:
            if error.code != "type":
                raise
            names = ", ".join(self.__handle.kernel_names())
            fix = f"its kernels are: {names}" if names else "mark one `@kernel`"
            message = f"the module has no kernel `{name}`"
            raise refusal("type", message, fix, kind=NoSuchKernel) from None
        kept: Kernel = vars(self).setdefault(name, found)
        return kept

    def __dir__(self) -> list[str]:
        return self.__handle.kernel_names()

    def __iter__(self) -> Iterator[Kernel]:
        return (getattr(self, name) for name in self.__handle.kernel_names())

    def __repr__(self) -> str:
        return f"<module of kernels: {', '.join(self.__handle.kernel_names())}>"


def compile(source: str | bytes, name: str = "<source>") -> Module:
    """Parses `source`. Errors cite it as `name`."""
    if not isinstance(source, str | bytes):
        message = f"the source must be text, not a `{type(source).__name__}`"
        raise refusal("type", message, "`tb.load` takes a path, and `tb.kernel` a function")
    # The runtime says where a text is not UTF-8.
    data = source.encode(errors="surrogatepass") if isinstance(source, str) else source
    return Module(_native.compile(data, _printable(name), 1))


def load(path: str | os.PathLike[str]) -> Module:
    """Parses a `.tb` file, or opens a `.tbb` bundle."""
    return Module(_native.load(_encoded(path)))


def build(
    module: Module,
    path: str | os.PathLike[str],
    targets: Iterable[str],
    instances: Iterable[Kernel | tuple[Kernel, Mapping[str, Any]]] = (),
    *,
    shares: bool = False,
) -> None:
    """Compiles `module` ahead of time into one bundle, for targets such as "cuda:sm_90a".

    An instance is a kernel, alone or with its dtypes (or tensors) and constants by name.
    With none, each kernel is built with its defaults.
    """
    if not isinstance(module, Module):
        raise refusal("type", f"`tb.build` takes a module, not a `{type(module).__name__}`")
    named = [_instance(each) for each in instances]
    handle: ModuleHandle = object.__getattribute__(module, "_Module__handle")
    handle.build(
        _encoded(path),
        [targets] if isinstance(targets, str) else list(targets),
        [kernel._handle for kernel, _ in named],
        [values for _, values in named],
        shares,
    )


def _instance(given: object) -> tuple[Kernel, dict[str, Any]]:
    match given:
        case Kernel():
            return given, {}
        case (Kernel() as named, Mapping() as values):
            return named, dict(values)
    raise refusal(
        "type",
        f"an instance is a kernel, or a pair of one and a dict, not this `{type(given).__name__}`",
    )


def list_bundle(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Checks all of a bundle, and gives what `tilebound list --json` prints."""
    report: dict[str, Any] = json.loads(_native.report_bundle(_encoded(path)))
    return report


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
        module = _native.compile(source.encode(), _printable(file), first_line)
        (name,) = module.kernel_names()
        handle = module.kernel(name)
        result._resolve = lambda: handle  # Lets go of the enclosing function's values.
        return handle

    result = Kernel(resolve)
    result.__doc__ = function.__doc__
    result._file = _printable(function.__code__.co_filename)
    return result


def _printable(path: str | os.PathLike[str]) -> str:
    return os.fsencode(path).decode(errors="replace")


def _encoded(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise refusal("io", f"the path {_printable(path)!r} has a null character")
    return encoded
