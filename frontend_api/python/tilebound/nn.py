"""Differentiable functions for PyTorch, whose forward and backward are kernels of the library.

Each is built on ops in `torch.ops.tilebound` that return new tensors.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from . import _native, kernels
from ._errors import refusal
from ._torch import library

__all__ = ["cross_entropy", "layernorm", "rmsnorm"]

_IGNORED = -100
# Each block keeps sums of its own for the weights' gradients. A CPU has use for few.
_CPU_BLOCKS = 64


def layernorm(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """Brings the last axis to mean 0 and variance 1, then scales and shifts it."""
    result: Tensor = _call_layernorm(x, weight, bias, eps)
    return result


def rmsnorm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """Divides the last axis by its root mean square, then scales it."""
    result: Tensor = _call_rmsnorm(x, weight, eps)
    return result


def cross_entropy(
    logits: Tensor, targets: Tensor, reduction: Literal["mean", "sum", "none"] = "mean"
) -> Tensor:
    """The classes lie along the last axis. A target of -100 takes no part."""
    if reduction not in ("mean", "sum", "none"):
        raise refusal("type", f"there is no reduction `{reduction}`", "use mean, sum or none")
    loss: Tensor = _call_cross_entropy(logits, targets)
    if reduction != "none":
        loss = loss.sum() if reduction == "sum" else loss.sum() / (targets != _IGNORED).sum()
    return loss.to(logits.dtype)


def _rows(tensor: Tensor) -> Tensor:
    if tensor.dim() in (0, 2):
        return tensor
    return tensor.reshape(math.prod(tensor.shape[:-1]), tensor.shape[-1])


def _new(like: Tensor) -> Tensor:
    return torch.empty_like(like, memory_format=torch.contiguous_format)


def _launch(name: str, *args: object, **named: object) -> None:
    _native.launch_and_poll(getattr(kernels, name)._handle, args, named)


def _blocks(x: Tensor) -> dict[str, int]:
    return {"BLOCKS": _CPU_BLOCKS} if x.is_cpu else {}


def _define(schema: str, allocate: Callable[..., Any], fill: Callable[..., None]) -> Any:
    """`allocate` takes the op's arguments, and `fill` takes its result and then them."""

    def run(*args: Any) -> Any:
        result = allocate(*args)
        fill(result, *args)
        return result

    name = library.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    library.impl(name, run, "CompositeExplicitAutograd")
    op = getattr(torch.ops.tilebound, name).default
    torch.library.register_fake(op, allocate, lib=library)
    return op


def _differentiate(op: Any, gradient_op: Any) -> Callable[..., Any]:
    """`gradient_op` takes the result's gradient, then the arguments of `op`: tensors first."""

    def refuse(ctx: Any, *gradients: Tensor) -> None:
        raise refusal("type", f"`{op.name()}` has no second derivative")

    find_gradients = _give_backward(gradient_op, lambda ctx, inputs, output: None, refuse)

    def keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*(value for value in inputs if isinstance(value, Tensor)))
        ctx.scalars = [value for value in inputs if not isinstance(value, Tensor)]

    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        found = find_gradients(gradient, *ctx.saved_tensors, *ctx.scalars)
        found = (found,) if isinstance(found, Tensor) else found
        return (*found, *[None] * (len(ctx.needs_input_grad) - len(found)))

    return _give_backward(op, keep, backward)


def _give_backward(
    op: Any, keep: Callable[..., None], backward: Callable[..., Any]
) -> Callable[..., Any]:
    """`torch.func` cannot use an op's own backward, so under it the op is called in a function."""
    torch.library.register_autograd(op, backward, setup_context=keep, lib=library)
    methods = {"forward": lambda *args: op(*args), "setup_context": keep, "backward": backward}
    members = {name: staticmethod(method) for name, method in methods.items()}
    name = op.name().partition("::")[2]
    function: Any = type(name, (torch.autograd.Function,), {**members, "generate_vmap_rule": True})

    def call(*args: Any) -> Any:
        return function.apply(*args) if torch._C._are_functorch_transforms_active() else op(*args)

    return call


def _new_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """In 32 bits at least, since the rows are summed."""
    if logits.shape[:-1] != targets.shape:
        shapes = f"{tuple(logits.shape)} and {tuple(targets.shape)}"
        raise refusal("contract", f"logits and targets of shapes {shapes} differ in their rows")
    return logits.new_empty(targets.shape, dtype=torch.promote_types(logits.dtype, torch.float32))


_layernorm = _define(
    "layernorm(Tensor x, Tensor w, Tensor b, float eps) -> Tensor",
    lambda x, w, b, eps: _new(x),
    lambda out, x, w, b, eps: _launch("layernorm", _rows(x), w, b, _rows(out), eps),
)
_layernorm_grad = _define(
    "layernorm_grad(Tensor grad, Tensor x, Tensor w, Tensor b, float eps)"
    " -> (Tensor, Tensor, Tensor)",
    lambda grad, x, w, b, eps: (_new(x), _new(w), _new(b)),
    lambda out, grad, x, w, b, eps: _launch(
        "layernorm_grad", _rows(x), w, _rows(grad), _rows(out[0]), *out[1:], eps, **_blocks(x)
    ),
)
_rmsnorm = _define(
    "rmsnorm(Tensor x, Tensor w, float eps) -> Tensor",
    lambda x, w, eps: _new(x),
    lambda out, x, w, eps: _launch("rmsnorm", _rows(x), w, _rows(out), eps),
)
_rmsnorm_grad = _define(
    "rmsnorm_grad(Tensor grad, Tensor x, Tensor w, float eps) -> (Tensor, Tensor)",
    lambda grad, x, w, eps: (_new(x), _new(w)),
    lambda out, grad, x, w, eps: _launch(
        "rmsnorm_grad", _rows(x), w, _rows(grad), _rows(out[0]), out[1], eps, **_blocks(x)
    ),
)
_cross_entropy = _define(
    "cross_entropy(Tensor logits, Tensor targets) -> Tensor",
    _new_loss,
    lambda loss, logits, targets: _launch(
        "cross_entropy", _rows(logits), targets.reshape(-1), loss.view(-1)
    ),
)
_cross_entropy_grad = _define(
    "cross_entropy_grad(Tensor grad, Tensor logits, Tensor targets) -> Tensor",
    lambda grad, logits, targets: _new(logits),
    lambda out, grad, logits, targets: _launch(
        "cross_entropy_grad", _rows(logits), targets.reshape(-1), grad.reshape(-1), _rows(out)
    ),
)
_call_layernorm = _differentiate(_layernorm, _layernorm_grad)
_call_rmsnorm = _differentiate(_rmsnorm, _rmsnorm_grad)
_call_cross_entropy = _differentiate(_cross_entropy, _cross_entropy_grad)
