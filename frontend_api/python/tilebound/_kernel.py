"""Kernels, and what is made from them: plans, recorded launches and choices."""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from . import _native
from ._errors import Error, refusal
from ._native import Device, KernelHandle
from ._shares import Regions


class Plan:
    """What the prover decided. `str(plan)` is a table with one line for each side of each axis."""

    def __init__(self, handle: _native.PlanHandle) -> None:
        self._handle = handle

    def __repr__(self) -> str:
        return self._handle.text()

    def to_dict(self) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(self._handle.json())
        return report

    def emit(self, stage: str) -> str:
        """The text of "ir", or with a target or a chosen device of "source" or "asm"."""
        return self._handle.emit(stage)


class Prepared(NamedTuple):
    device: str
    constants: dict[str, Any]
    hints: dict[str, int]
    workspace_bytes: int


class Timing(NamedTuple):
    device: str
    constants: dict[str, Any]
    hints: dict[str, int]
    workspace_bytes: int
    median_seconds: float
    min_seconds: float
    runs: int


class Kernel(_native.Launcher):
    """Calling it launches it, with arguments by position or by name. Tensors are never copied."""

    def __init__(self, resolve: Callable[[], KernelHandle]) -> None:
        super().__init__()
        self._resolve = resolve  # The base class calls it on first use.
        self._placed: dict[str | Device, Kernel] = {}
        self._batched: dict[frozenset[str], Kernel] = {}
        self._file = ""  # Of a decorated function, whose lines `_source_map` knows.

    @property
    def name(self) -> str:
        return self._handle.name

    @property
    def parameters(self) -> list[str]:
        return self._handle.parameters

    def __repr__(self) -> str:
        return f"<kernel {self.name}({', '.join(self.parameters)})>"

    def on(self, device: str | Device) -> "Kernel":
        """The same kernel on a chosen device. By default it runs where its tensors are."""
        if device not in self._placed:
            found = device if isinstance(device, Device) else _native.find_device(device)
            self._placed[device] = self._derive(self._handle.on(found))
        return self._placed[device]

    def batched(self, shared: Iterable[str] = ()) -> "Kernel":
        """One launch for a whole batch: each tensor but the `shared` has one more leading axis."""
        names = frozenset([shared] if isinstance(shared, str) else shared)
        if names not in self._batched:
            for name in names.difference(self.parameters):
                raise refusal("type", f"`{self.name}` has no parameter `{name}`")
            positions = [self.parameters.index(name) for name in names]
            self._batched[names] = self._derive(self._handle.batched(positions))
        return self._batched[names]

    def _derive(self, handle: KernelHandle) -> "Kernel":
        kernel = from_handle(handle)
        kernel._file = self._file
        return kernel

    def explain(self, /, *args: Any, **named: Any) -> Plan:
        """The plan for these arguments; with no tensors, for the stated facts. Runs nothing."""
        return self.explain_for("", *args, **named)

    def explain_for(self, target: str, /, *args: Any, **named: Any) -> Plan:
        """As `explain`, with the schedule for a target such as "cuda:sm_90a", present or not."""
        return Plan(self._handle.explain(target, args, named))

    def regions(self, /, *args: Any, **named: Any) -> dict[str, Regions]:
        """What such a launch, or its `share=`, would touch of each tensor. Runs nothing."""
        found = _native.regions(self._handle, args, named)
        return {name: Regions(*fields) for name, fields in found.items()}

    def prepare(self, /, *args: Any, **named: Any) -> Prepared:
        """Compiles and tunes, so that such a launch never compiles, allocates or waits."""
        report = json.loads(self._handle.prepare(args, named))
        return Prepared(*(report[field] for field in Prepared._fields))

    def measure(self, /, *args: Any, **named: Any) -> Timing:
        """Prepares, then times the launch on copies of the tensors."""
        report = json.loads(self._handle.measure(args, named))
        return Timing(*(report[field] for field in Timing._fields))

    def record(self, /, *args: Any, **named: Any) -> "Launch":
        """Checks the launch once, to be repeated."""
        return Launch(self._handle, self._handle.name_arguments(args, named))


def from_handle(handle: KernelHandle) -> Kernel:
    kernel = Kernel(lambda: handle)
    kernel.__doc__ = handle.doc or None
    return kernel


class Launch(_native.Replayer):
    """A recorded launch, which keeps its tensors alive. Calling it repeats it."""

    def __init__(self, kernel: KernelHandle, values: dict[str, Any]) -> None:
        super().__init__(kernel, values)
        self._kernel = kernel

    def set(self, /, **named: Any) -> None:
        """Changes arguments and checks again. A refusal leaves the launch as it was."""
        self._record(self._kernel, self._values | named)


class FirstSupported:
    """Calling it launches the first of its kernels that would not be refused."""

    def __init__(self, kernels: tuple[Kernel, ...]) -> None:
        self._kernels = kernels

    def on(self, device: str | Device) -> "FirstSupported":
        return FirstSupported(tuple(kernel.on(device) for kernel in self._kernels))

    def choose(self, /, *args: Any, **named: Any) -> Kernel:
        """The kernel that a call would launch. None is a `contract` error with each reason."""
        handles = [kernel._handle for kernel in self._kernels]
        try:
            return self._kernels[_native.first_supported(handles, args, named)]
        except Error as error:
            if error.code != "type":
                raise
        # The arguments do not fit some kernel's signature, which rules out that kernel alone.
        reasons = []
        for kernel, handle in zip(self._kernels, handles, strict=True):
            try:
                _native.first_supported([handle], args, named)
                return kernel
            except Error as error:
                reasons.append(f"  {kernel.name}: " + str(error).replace("\n", "\n    "))
        raise refusal("contract", "no kernel supports these arguments", notes=reasons)

    def __call__(self, /, *args: Any, **named: Any) -> None:
        self.choose(*args, **named)(*args, **named)


def first_supported(*kernels: Kernel) -> FirstSupported:
    """Chooses among kernels by their signatures and by the facts that each requires."""
    if not kernels or not all(isinstance(kernel, Kernel) for kernel in kernels):
        raise refusal("type", "`first_supported` takes one or more kernels")
    return FirstSupported(kernels)
