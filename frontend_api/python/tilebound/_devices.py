"""Devices and architectures."""

from collections.abc import Iterable

from . import _native
from ._native import Device


def devices() -> list[Device]:
    """Every device present. `tilebound devices` says why any other is missing."""
    return _native.devices()


def device(name: str | None = None) -> Device:
    """The device of that name, or the process's own, by the configuration and its local rank."""
    return _native.best_device() if name is None else _native.find_device(name)


def synchronize() -> None:
    """Waits for every device that has been used, and raises a pending fault."""
    _native.synchronize()


def resolve_arch(wanted: str, supported: Iterable[str], device: str | None = None) -> str:
    """The one of `supported` that serves `wanted`, on a device of architecture `device`."""
    return _native.resolve_arch(wanted, list(supported), device or "")
