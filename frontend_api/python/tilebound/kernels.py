"""The shipped kernels, such as `tb.kernels.softmax(x, out)`. Outputs come last."""

import functools
import os

from ._errors import NoSuchKernel, refusal
from ._kernel import Kernel
from ._module import load


@functools.cache
def _library() -> dict[str, Kernel]:
    """Parses the library on first use. A kernel is proved and compiled when it is launched."""
    folder = os.path.join(os.path.dirname(__file__), "library")
    files = sorted(name for name in os.listdir(folder) if name.endswith(".tb"))
    found = {kernel.name: kernel for name in files for kernel in load(os.path.join(folder, name))}
    globals().update(found)
    return found


def __getattr__(name: str) -> Kernel:
    if name.startswith("__"):
        raise AttributeError(name)
    if name not in _library():
        fix = f"its kernels are: {', '.join(__dir__())}"
        raise refusal("type", f"the library has no kernel `{name}`", fix, kind=NoSuchKernel)
    return _library()[name]


def __dir__() -> list[str]:
    return sorted(_library())
