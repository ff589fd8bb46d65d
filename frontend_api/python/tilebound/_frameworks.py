"""The ways into PyTorch and JAX. Neither is imported until it is asked for."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any

from ._kernel import Kernel


def torch_op(
    kernel: Kernel,
    backward: Callable[..., None] | None = None,
    *,
    constants: Mapping[str, object] | None = None,
    packed: Mapping[str, str] | None = None,
) -> Any:
    """A `torch.library` op that takes the kernel's arguments, and mutates its `Out` and `InOut`.

    `backward` is a kernel or a function. Its parameters name those of `kernel`, or as `NAME_grad`
    their gradients. `constants` fixes `Const` parameters, which the op then does not take.
    `packed` gives the 4-bit dtype of parameters that take `uint8` tensors, two elements to a byte.
    """
    import torch

    return getattr(torch.ops.tilebound, _name_of_op(kernel, backward, constants, packed)).default


def _name_of_op(
    kernel: Kernel,
    backward: Callable[..., None] | None,
    constants: Mapping[str, object] | None,
    packed: Mapping[str, str] | None,
) -> str:
    """Inside a compiled function this runs once, untraced. Dynamo can keep a name, but no op."""
    module = importlib.import_module("._torch", __package__)
    op = module.find_or_define(kernel, backward, dict(constants or {}), dict(packed or {}))
    return str(op.name()).partition("::")[2]


# What `torch.compiler.assume_constant_result` does, without the seconds that its import takes.
vars(_name_of_op)["_dynamo_marked_constant"] = True


def jax_call(kernel: Kernel, out_shapes: Any = ()) -> Callable[..., Any]:
    """A function for JAX that takes all but the kernel's `Out` tensors, and returns the written.

    `out_shapes` has a `.shape` and a `.dtype` for each `Out`, which starts as zeros.
    """
    module = importlib.import_module("._jax", __package__)
    function: Callable[..., Any] = module.make_function(kernel, out_shapes)
    return function
