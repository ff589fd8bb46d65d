"""Tile kernels that are proved in bounds and free of races, on the CPU and on GPUs.

module = tb.load("kernels.tb")  # or tb.compile(text), or @tb.kernel on a function
module.softmax(x, y)            # any DLPack tensors, never copied
print(module.softmax.explain(x, y))
"""

import builtins as _builtins

from . import kernels as kernels
from ._config import configuration as configuration
from ._config import configure as configure
from ._devices import device as device
from ._devices import devices as devices
from ._devices import resolve_arch as resolve_arch
from ._devices import synchronize as synchronize
from ._errors import Error as Error
from ._errors import TileboundWarning as TileboundWarning
from ._frameworks import jax_call as jax_call
from ._frameworks import torch_op as torch_op
from ._kernel import FirstSupported as FirstSupported
from ._kernel import Kernel as Kernel
from ._kernel import Launch as Launch
from ._kernel import Plan as Plan
from ._kernel import Prepared as Prepared
from ._kernel import Timing as Timing
from ._kernel import first_supported as first_supported
from ._module import Module as Module
from ._module import build as build
from ._module import compile as compile
from ._module import kernel as kernel
from ._module import list_bundle as list_bundle
from ._module import load as load
from ._native import Device as Device
from ._native import Packed as Packed
from ._native import Region as Region
from ._native import Share as Share
from ._native import version as _version
from ._packed import packed as packed
from ._shares import Regions as Regions
from ._shares import placeholder as placeholder
from ._shares import region as region
from ._shares import share as share
from .language import *  # noqa: F403

__version__ = _version

# `from tilebound import *` must not hide Python's own `sum`, `max` or `compile`.
globals()["__all__"] = [
    name for name in dir() if not name.startswith("_") and not hasattr(_builtins, name)
]
