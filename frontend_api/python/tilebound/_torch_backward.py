"""Autograd for an op that mutates its outputs, which `torch.library` does not offer."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch

from . import _frameworks, _signature
from ._errors import refusal
from ._kernel import Kernel
from ._signature import Kind, Parameter


class Backward:
    """Matches the parameters of a backward kernel or function to the forward's, by name.

    `x` is the forward's argument: an `Out` as the launch left it, and others as it found them.
    `x_grad` is given for an `Out`, filled in for an `In`, and updated for an `InOut`.
    """

    def __init__(
        self,
        parameters: list[Parameter],
        constants: dict[str, object],
        packed: dict[str, str],
        run: Callable[..., None],
    ) -> None:
        self._parameters = parameters
        # Where a function writes to a view, autograd takes that to be its first argument.
        self._order = sorted(range(len(parameters)), key=lambda k: not parameters[k].is_written)
        optional = _optional_by_name(run)
        self._wanted = set(optional)
        gradients = {f"{p.name}_grad" for p in parameters if p.is_tensor}
        known = gradients | {p.name for p in parameters} | constants.keys()
        for name in optional:
            if name not in known and not optional[name]:
                fix = f"name it one of: {', '.join(sorted(known))}"
                raise refusal("type", f"the backward's `{name}` is nothing of the forward's", fix)
        self._constants = {name: constants[name] for name in constants.keys() & self._wanted}
        if isinstance(run, Kernel):
            self._refuse_wrong_directions(run)
            packed = {name: packed[name] for name in packed.keys() & self._wanted}
            run = _frameworks.torch_op(run, constants=self._constants, packed=packed)
            self._constants = {}
        self._run = run

    def _refuse_wrong_directions(self, kernel: Kernel) -> None:
        writable = {f"{p.name}_grad" for p in self._parameters if p.kind != Kind.OUT}
        for parameter in _signature.parameters_of(kernel, "torch_op"):
            if parameter.is_written and parameter.name not in writable:
                fix = "declare it `In`: a backward writes only the gradients of inputs"
                raise refusal("type", f"`{kernel.name}` writes `{parameter.name}`", fix)

    def around(self, op: Any) -> Callable[..., None]:
        """The op's kernel for the Autograd key."""
        count = len(self._parameters)

        def forward(context: Any, *args: Any) -> tuple[torch.Tensor, ...]:
            return self._forward(context, op, [args[self._order.index(k)] for k in range(count)])

        backward = torch.autograd.function.once_differentiable(self._backward)
        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(op.name().partition("::")[2], (torch.autograd.Function,), methods)

        def dispatch(*args: Any) -> None:
            tensors = (value for value in args if isinstance(value, torch.Tensor))
            if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
                function.apply(*(args[k] if k < len(args) else None for k in self._order))
                return
            with torch._C._AutoDispatchBelowAutograd():
                op(*args)

        return dispatch

    def _forward(self, context: Any, op: Any, args: Sequence[Any]) -> tuple[torch.Tensor, ...]:
        values = dict(zip(self._parameters, args, strict=True))
        written = [value for parameter, value in values.items() if parameter.is_written]
        saved, context.scalars, context.inputs = {}, {}, {}
        for parameter in self._parameters:
            name, value = parameter.name, values[parameter]
            if not parameter.is_tensor:
                value = parameter.default if value is None else value
                if name in self._wanted and value is not None:
                    context.scalars[name] = value
                continue
            if f"{name}_grad" in self._wanted:
                context.inputs[name] = value.shape, value.dtype, value.device
            elif value.requires_grad and parameter.kind != Kind.OUT:
                message = f"`{name}` requires a gradient, but the backward has no `{name}_grad`"
                raise refusal("type", message, f"add it, or pass `{name}.detach()`")
            if name in self._wanted:
                is_overwritten = parameter.kind != Kind.OUT and any(
                    torch._C._is_alias_of(value, other) for other in written
                )
                saved[name] = value.clone() if is_overwritten else value
        op(*args)
        context.mark_dirty(*written)
        context.saved_names = list(saved)
        context.save_for_backward(*saved.values())
        return tuple(written)

    def _backward(self, context: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        named = dict(zip(context.saved_names, context.saved_tensors, strict=True))
        given = dict(zip((p for p in self._parameters if p.is_written), incoming, strict=True))
        outgoing: list[torch.Tensor | None] = []
        for parameter in (self._parameters[k] for k in self._order):
            gradient = None
            if parameter.name in context.inputs:
                shape, dtype, device = context.inputs[parameter.name]
                if parameter.kind == Kind.IN:
                    gradient = torch.zeros(shape, dtype=dtype, device=device)
                elif parameter.kind == Kind.INOUT:
                    gradient = given[parameter].clone(memory_format=torch.contiguous_format)
                named[f"{parameter.name}_grad"] = given[parameter] if gradient is None else gradient
            outgoing.append(gradient)
        self._run(**named, **context.scalars, **self._constants)
        pairs = zip(outgoing, context.needs_input_grad, strict=True)
        return tuple(gradient if is_needed else None for gradient, is_needed in pairs)


def _optional_by_name(run: Callable[..., None]) -> dict[str, bool]:
    if isinstance(run, Kernel):
        return {p.name: p.has_default for p in _signature.parameters_of(run, "torch_op")}
    if not callable(run):
        message = f"`backward` is a kernel or a function, not a `{type(run).__name__}`"
        raise refusal("type", message)
    parameters = inspect.signature(run).parameters.values()
    return {p.name: p.default is not inspect.Parameter.empty for p in parameters}
