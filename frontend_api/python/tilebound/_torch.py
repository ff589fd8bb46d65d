"""Kernels as `torch.library` ops that mutate their outputs."""

import functools
import hashlib
import re
import threading
import uuid
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

from . import _native, _signature, language
from ._errors import refusal
from ._kernel import Kernel
from ._signature import Kind, Outline, Parameter
from ._torch_backward import Backward

# Far enough apart for any storage, and as aligned as any allocation.
_STORAGE_SPACING = 1 << 52
_PACKED = ("i4", "u4", "f4e2m1")

library = torch.library.Library("tilebound", "FRAGMENT")
_lock = threading.RLock()
_defined: dict[Hashable, Any] = {}


def find_or_define(
    kernel: Kernel,
    backward: Callable[..., None] | None,
    constants: dict[str, object],
    packed: dict[str, Any],
) -> Any:
    """PyTorch's caches know an op by its name, so that is made from all that the op does."""
    parameters = _signature.parameters_of(kernel, "torch_op")
    for name in constants.keys() - {p.name for p in parameters if p.kind == Kind.CONST}:
        raise refusal("type", f"`{kernel.name}` has no `Const` parameter `{name}`")
    packed = {name: getattr(dtype, "name", dtype) for name, dtype in packed.items()}
    for name, dtype in packed.items():
        if name not in (p.name for p in parameters if p.is_tensor) or dtype not in _PACKED:
            fix = f"map tensor parameters to one of: {', '.join(_PACKED)}"
            raise refusal("type", f"`{kernel.name}` cannot take `{name}` packed as `{dtype}`", fix)
    constants = {name: _from_torch(name, value) for name, value in constants.items()}
    fixed = _signature.encode(kernel, constants), tuple(sorted(packed.items()))
    identity = _native.identity(kernel._handle), fixed
    backward_key = _native.identity(backward._handle) if isinstance(backward, Kernel) else backward
    with _lock:
        if (identity, backward_key) not in _defined:
            # A function may call anything, so no later process may take its op for this one.
            text = repr((identity, uuid.uuid4() if callable(backward_key) else backward_key))
            name = f"{_plain(kernel.name)}_{hashlib.sha256(text.encode()).hexdigest()[:16]}"
            launcher = _Launcher(kernel, parameters, constants, packed)
            _defined[identity, backward_key] = _define(name, launcher, backward)
        return _defined[identity, backward_key]


def _plain(name: str) -> str:
    """A schema's names are ASCII."""
    return re.sub(r"[^\w]", lambda match: f"u{ord(match[0]):x}", name, flags=re.ASCII)


def _from_torch(name: str, value: object) -> object:
    if isinstance(value, torch.dtype):
        return getattr(language, _signature.dtype_name(value, name))
    return value


class _Launcher:
    """Takes an op's arguments: the kernel's but the fixed constants, with None for a default."""

    def __init__(
        self,
        kernel: Kernel,
        parameters: list[Parameter],
        constants: dict[str, object],
        packed: dict[str, str],
    ) -> None:
        self.kernel = kernel
        self.constants = constants
        self.packed = packed
        self.parameters = [p for p in parameters if p.name not in constants]
        self._handle = kernel._handle
        self._tensors = [k for k, p in enumerate(self.parameters) if p.is_tensor]
        self._written = [k for k, p in enumerate(self.parameters) if p.is_written]
        # This many leading arguments can go to the kernel as they are.
        self._plain_count = next(
            (
                k
                for k, p in enumerate(parameters)
                if p.has_default or p.kind == Kind.CONST or p.name in packed
            ),
            len(parameters),
        )

    def named(self, args: Sequence[Any], first: int = 0) -> dict[str, Any]:
        pairs = zip(self.parameters[first:], args[first:], strict=False)
        given = {p.name: _from_torch(p.name, value) for p, value in pairs if value is not None}
        return given | self.constants

    def launch(self, *args: Any) -> None:
        written = [args[k] for k in self._written]
        for tensor in written:
            if tensor.requires_grad:
                self.refuse_lost_gradients(args)
        count = self._plain_count
        named = self.named(args, count) if len(args) > count else self.constants
        for name, dtype in self.packed.items():
            named[name] = _view_packed(named[name], dtype, name)
        _native.launch_and_poll(self._handle, args[:count], named)
        torch.autograd.graph.increment_version(written)

    def refuse_lost_gradients(self, args: Sequence[Any]) -> None:
        for k in self._written:
            if args[k].requires_grad and torch.is_grad_enabled():
                message = f"`{self.parameters[k].name}` requires a gradient, and is written"
                fix = "give `torch_op` a `backward`, or call it under `torch.no_grad()`"
                raise refusal("type", f"{message} by an op that has no backward", fix)

    def layout_if_aliased(self, args: Sequence[Any]) -> list[Any] | None:
        """Each tensor's storage number, offset and strides, if a written one may overlap."""
        tensors = [args[k] for k in self._tensors]
        storages = [
            next(k for k, other in enumerate(tensors) if torch._C._is_alias_of(tensor, other))
            for tensor in tensors
        ]
        written = [self._tensors.index(k) for k in self._written]
        if all(storages.count(storages[k]) == 1 and not _may_repeat(tensors[k]) for k in written):
            return None
        pairs = zip(storages, tensors, strict=True)
        return [n for storage, t in pairs for n in (storage, t.storage_offset(), *t.stride())]

    def launch_aliased(self, layout: list[int], *args: Any) -> None:
        """Checks the tensors as they were laid out, since these may be copies of them."""
        named, numbers, outlines = self.named(args), iter(layout), []
        for k in self._tensors:
            name = self.parameters[k].name
            tensor = named.pop(name)
            address = (next(numbers) + 1) * _STORAGE_SPACING + next(numbers) * tensor.itemsize
            strides = tuple(next(numbers) for _ in tensor.shape)
            position = self.kernel.parameters.index(name)
            shape = tuple(tensor.shape)
            dtype = self.packed.get(name) or _signature.dtype_name(tensor.dtype, name)
            if dtype in _PACKED:
                shape, strides = _in_half_bytes(shape, strides, name)
            outlines.append(Outline(position, dtype, shape, strides, address))
        _check(self.kernel, _signature.encode(self.kernel, named), tuple(outlines))
        self.launch(*args)


_check = functools.lru_cache(maxsize=256)(_signature.check)


def _in_half_bytes(
    shape: Sequence[int], strides: Sequence[int], name: str
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The layout of the 4-bit elements that lie in pairs along the last axis."""
    if not shape or (shape[-1] > 1 and strides[-1] != 1):
        raise refusal("type", f"`{name}` is packed, so its last axis must be contiguous")
    return (*shape[:-1], 2 * shape[-1]), (*(2 * stride for stride in strides[:-1]), 1)


def _view_packed(tensor: torch.Tensor, dtype: str, name: str) -> _native.Packed:
    shape, strides = _in_half_bytes(tensor.shape, tensor.stride(), name)
    last = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True))
    storage = tensor.as_strided([last + 1 if tensor.numel() else 0], [1])
    return _native.packed(storage, dtype, shape, strides, 0)


def _may_repeat(tensor: torch.Tensor) -> bool:
    """Whether two of its positions might be one element. Asking this adds no guard on sizes."""
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    reach = 1
    for length, stride in reversed(list(zip(tensor.shape, tensor.stride(), strict=True))):
        if not statically_known_true(stride == reach):
            return True
        reach *= length
    return False


def _schema(parameters: list[Parameter]) -> list[str]:
    arguments, is_optional = [], False
    for k, parameter in enumerate(parameters):
        is_optional |= parameter.has_default
        if parameter.is_tensor:
            kind = f"Tensor(t{k}!)" if parameter.is_written else "Tensor"
        elif parameter.kind == Kind.CONST:
            kind = "ScalarType" if isinstance(parameter.default, language.DType) else "Scalar"
        elif parameter.kind == Kind.INDEX:
            kind = "SymInt"
        else:
            kinds = {"bool": "bool", "u64": "Scalar"}
            kind = kinds.get(parameter.dtype, "SymInt" if parameter.dtype[0] in "iu" else "float")
        name = _plain(parameter.name)
        arguments.append(f"{kind}? {name}=None" if is_optional else f"{kind} {name}")
    return arguments


def _declare(name: str, arguments: list[str], launch: Callable[..., None]) -> Any:
    library.define(f"{name}({', '.join(arguments)}) -> ()", tags=[torch.Tag.pt2_compliant_tag])
    library.impl(name, launch, "CompositeExplicitAutograd")
    op = getattr(torch.ops.tilebound, name).default
    torch.library.register_fake(op, lambda *args: None, lib=library)
    return op


def _define(name: str, launcher: _Launcher, backward: Callable[..., None] | None) -> Any:
    gradients = backward and Backward(
        launcher.parameters, launcher.constants, launcher.packed, backward
    )
    arguments = _schema(launcher.parameters)
    op = _declare(name, arguments, launcher.launch)
    aliased = _declare(
        f"{name}_aliased", ["SymInt[] layout__", *arguments], launcher.launch_aliased
    )
    autograd = gradients.around(op) if gradients else torch.library.fallthrough_kernel
    library.impl(name, autograd, "Autograd")
    if not any(parameter.is_written for parameter in launcher.parameters):
        torch.fx.node.has_side_effect(op)

    # Functionalisation gives an op copies to write to, in which no overlap can be seen. So where
    # there may be one, the graph also carries the layout that the program wrote, sizes and all.
    def functionalise(mode: Any, _: Any, types: Any, args: Any, named: Any) -> Any:
        launcher.refuse_lost_gradients(args)
        layout = launcher.layout_if_aliased(args)
        if layout is None:
            return mode.__torch_dispatch__(op, types, args, named)
        return mode.__torch_dispatch__(aliased, types, (layout, *args), named)

    def batch(info: Any, axes: Sequence[int | None], *args: Any) -> tuple[None, None]:
        pairs = list(zip(launcher.parameters, axes, args, strict=False))
        shared = [p.name for p, axis, _ in pairs if p.is_tensor and axis is None]
        moved = [value if axis is None else value.movedim(axis, 0) for _, axis, value in pairs]
        batched = launcher.kernel.batched(shared)
        find_or_define(batched, None, launcher.constants, launcher.packed)(*moved)
        return None, None

    torch.library.register_torch_dispatch(op, FunctionalTensorMode, functionalise, lib=library)
    torch.library.register_vmap(op, batch, lib=library)
    return op
