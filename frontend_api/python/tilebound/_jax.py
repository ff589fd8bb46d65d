"""Kernels as XLA FFI calls. The handler is native/xla_handler.cpp.

Every written tensor is an operand that XLA aliases to a result: the caller's array for an `InOut`,
and zeros for an `Out`. So XLA makes whatever copy its values need, and nothing is left undefined.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from . import _native, _signature, _source_map, language
from ._errors import refusal
from ._kernel import Kernel
from ._signature import Kind, Outline, Parameter

_TARGET = "tilebound_launch"
_NEXT_OPERAND = (1, 0)

for _platform, _handler in _native.xla_handlers().items():
    jax.ffi.register_ffi_target(_TARGET, _handler, platform=_platform)


class _Call(NamedTuple):
    """All of a launch but its operands."""

    kernel: Kernel
    arguments: _signature.Encoded
    operands: tuple[Parameter, ...]
    shared: tuple[str, ...] | None = None
    """The tensors that lack the outermost batch axis, if there is one."""

    def written(self) -> list[int]:
        return [k for k, parameter in enumerate(self.operands) if parameter.is_written]


def make_function(kernel: Kernel, out_shapes: Any) -> Callable[..., Any]:
    parameters = _signature.parameters_of(kernel, "jax_call")
    is_sequence = isinstance(out_shapes, list | tuple)
    outputs = _name_outputs(kernel, parameters, list(out_shapes) if is_sequence else [out_shapes])
    inputs = [parameter.name for parameter in parameters if parameter.kind != Kind.OUT]
    is_single = sum(p.is_written for p in parameters) == 1 and not (is_sequence and out_shapes)

    def function(*args: Any, **named: Any) -> Any:
        values = _name_inputs(kernel, inputs, args, named)
        operands: dict[Parameter, Any] = {}
        scalars: dict[str, object] = {}
        for parameter in parameters:
            value = values.get(parameter.name)
            if parameter.is_tensor:
                operands[parameter] = _tensor_operand(parameter, value, outputs.get(parameter.name))
            elif isinstance(value, jax.Array) and parameter.kind != Kind.CONST:
                operands[parameter] = _scalar_operand(parameter, value)
            elif value is not None:
                scalars[parameter.name] = _static(parameter, value)
        pairs = zip(parameters, _signature.encode(kernel, scalars), strict=True)
        arguments = tuple(_NEXT_OPERAND if p in operands else scalar for p, scalar in pairs)
        results = _run(_Call(kernel, arguments, tuple(operands)), outputs_key, *operands.values())
        return results[0] if is_single else tuple(results)

    outputs_key = tuple(outputs.items())
    function.__name__ = function.__qualname__ = kernel.name
    function.__doc__ = kernel.__doc__
    return function


def _name_outputs(
    kernel: Kernel, parameters: list[Parameter], shapes: list[Any]
) -> dict[str, jax.ShapeDtypeStruct]:
    """There is a shape for each `Out`, or for each `Out` and `InOut`."""
    if not all(hasattr(shape, "shape") and hasattr(shape, "dtype") for shape in shapes):
        fix = "write `jax.ShapeDtypeStruct(shape, dtype)`, or give an array of that type"
        raise refusal("type", "each of `out_shapes` needs a shape and a dtype", fix)
    stored = [parameter.name for parameter in parameters if parameter.kind == Kind.OUT]
    written = [parameter.name for parameter in parameters if parameter.is_written]
    names = stored if len(shapes) == len(stored) else written
    if len(shapes) != len(names):
        message = f"`{kernel.name}` has {len(stored)} `Out` tensors, but {len(shapes)} `out_shapes`"
        raise refusal("type", message, f"give one for each of: {', '.join(stored or written)}")
    types = [jax.ShapeDtypeStruct(shape.shape, shape.dtype) for shape in shapes]
    return dict(zip(names, types, strict=True))


def _name_inputs(
    kernel: Kernel, inputs: list[str], args: Sequence[Any], named: dict[str, Any]
) -> dict[str, Any]:
    values = dict(zip(inputs, args, strict=False))
    unplaced = [name for name in named if name in values or name not in inputs]
    if len(args) > len(inputs) or unplaced:
        surplus = f"`{unplaced[0]}=`" if unplaced else f"{len(args)} arguments"
        fix = f"call it with ({', '.join(inputs)}); it returns its outputs"
        raise refusal("type", f"`{kernel.name}` cannot take {surplus} here", fix)
    return values | named


def _tensor_operand(parameter: Parameter, value: Any, output: jax.ShapeDtypeStruct | None) -> Any:
    """None stands for zeros."""
    if value is None:
        if output is None:
            raise refusal("type", f"`{parameter.name}` has no argument")
        return None
    if not isinstance(value, jax.Array | np.ndarray | np.generic | int | float):
        message = f"`{parameter.name}` takes an array, not a `{type(value).__name__}`"
        raise refusal("type", message)
    if output is not None and (np.shape(value), np.result_type(value)) != (
        output.shape,
        output.dtype,
    ):
        message = f"`{parameter.name}` is updated, so its `out_shapes` must be its own type"
        raise refusal("type", message, "give `out_shapes` for the `Out` tensors alone")
    return value


def _scalar_operand(parameter: Parameter, value: jax.Array) -> jax.Array:
    """Widened to the few dtypes that the handler reads."""
    _signature.dtype_name(value.dtype, parameter.name)
    if value.ndim != 0:
        message = f"`{parameter.name}` takes a number, but was given shape {value.shape}"
        raise refusal("type", message)
    if value.dtype == jnp.bool_ or value.dtype.itemsize >= 4:
        return value
    return value.astype(jnp.float32 if jnp.issubdtype(value.dtype, jnp.floating) else jnp.int32)


def _static(parameter: Parameter, value: Any) -> object:
    if isinstance(value, jax.core.Tracer):
        message = f"`{parameter.name}` is a `Const`, but its argument is traced"
        raise refusal("type", message, "name it in `static_argnames` of `jax.jit`")
    if isinstance(value, np.dtype | type):
        return getattr(language, _signature.dtype_name(np.dtype(value), parameter.name))
    is_array = isinstance(value, jax.Array | np.ndarray)
    return value.item() if is_array and value.ndim == 0 else value


def _start(
    call: _Call, outputs: tuple[tuple[str, jax.ShapeDtypeStruct], ...], *operands: Any
) -> Sequence[jax.Array]:
    zeros = {name: jnp.zeros(output.shape, output.dtype) for name, output in outputs}
    pairs = zip(call.operands, operands, strict=True)
    return _launch(call, *(zeros[p.name] if value is None else value for p, value in pairs))


# Outside any `jit`, each call would otherwise be traced again.
_run = jax.jit(_start, static_argnums=(0, 1), inline=True)


def _launch(call: _Call, *operands: jax.Array) -> Sequence[jax.Array]:
    function = custom_vmap(functools.partial(_emit, call))
    function.def_vmap(functools.partial(_launch_batch, call))
    if not call.written() and not jax.make_jaxpr(function)(*operands).effects:
        message = f"JAX {jax.__version__} would drop `{call.kernel.name}`, which writes nothing"
        raise refusal("target", message, "give it an output that is used, or update JAX")
    results: Sequence[jax.Array] = function(*operands)
    return results


def _emit(call: _Call, *operands: jax.Array) -> list[jax.Array]:
    _check(call, operands)
    handle, file = call.kernel._handle, call.kernel._file
    identity = _native.identity(handle)
    _native.register_with_xla(identity, handle, file, _source_map.origins(file))
    written = call.written()
    results = jax.ffi.ffi_call(
        _TARGET,
        [jax.ShapeDtypeStruct(operands[k].shape, operands[k].dtype) for k in written],
        input_output_aliases={k: result for result, k in enumerate(written)},
        has_side_effect=not written,
    )(*operands, kernel=identity, arguments=np.array(call.arguments, np.int64).ravel())
    return list(results)


def _check(call: _Call, operands: Sequence[jax.Array]) -> None:
    """With a traced scalar or a symbolic size, this is left to the handler."""
    positions = [k for k, argument in enumerate(call.arguments) if argument == _NEXT_OPERAND]
    outlines = [
        Outline(position, _signature.dtype_name(operand.dtype, parameter.name), operand.shape)
        for position, parameter, operand in zip(positions, call.operands, operands, strict=True)
    ]
    has_sizes = all(isinstance(length, int) for each in outlines for length in each.shape)
    if has_sizes and all(parameter.is_tensor for parameter in call.operands):
        _signature.check(call.kernel, call.arguments, outlines)


def _launch_batch(
    call: _Call, size: int, is_batched: list[bool], *operands: jax.Array
) -> tuple[list[jax.Array], list[bool]]:
    """The rule for `vmap`, which has put the new axis first."""
    batched, shared = {}, {}
    for parameter, has_axis, operand in zip(call.operands, is_batched, operands, strict=True):
        if has_axis:
            batched[parameter] = operand
        elif parameter.is_written:
            batched[parameter] = jnp.broadcast_to(operand, (size, *operand.shape))
        else:
            shared[parameter] = operand

    def launch(call: _Call, own: Sequence[jax.Array]) -> list[jax.Array]:
        every = shared | dict(zip(batched, own, strict=True))
        return list(_launch(call, *(every[parameter] for parameter in call.operands)))

    own = list(batched.values())
    names = tuple(parameter.name for parameter in shared if parameter.is_tensor)
    if not all(parameter.is_tensor for parameter in batched):
        # A scalar may decide a grid or a fact, so members that differ in one are launches apart.
        results = jax.lax.map(functools.partial(launch, call), own)
    elif names == call.shared:
        # Nested axes that the same tensors have are one axis, which spares the limit on ranks.
        sizes = own[0].shape[:2]
        merged = launch(call, [jax.lax.collapse(operand, 0, 2) for operand in own])
        results = [result.reshape(*sizes, *result.shape[1:]) for result in merged]
    else:
        results = launch(call._replace(kernel=call.kernel.batched(names), shared=names), own)
    return results, [True] * len(results)
