"""Refusals and warnings as Python sees them."""

import json
import os
import re
import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Any

from . import _source_map


class Error(Exception):
    """A refusal or a device fault. `str(error)` is the whole report."""

    code: str = "internal"
    """Such as "type", "contract", "race" or "fault"."""
    message: str = ""
    fix: str | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None
    witness: dict[str, Any] | None = None
    """What meets, and for which sizes."""


class NoSuchKernel(Error, AttributeError):
    """Also an AttributeError, so that `hasattr` works on a module."""


class TileboundWarning(UserWarning):
    """Something that the runtime logged, once."""


Error.__module__ = TileboundWarning.__module__ = "tilebound"


def refusal(
    code: str,
    message: str,
    fix: str = "",
    *,
    at: _source_map.Position | None = None,
    notes: Sequence[str] = (),
    kind: type[Error] = Error,
) -> Error:
    """An error of the package's own, in the runtime's format."""
    lines = [f"error[{code}]: {message}"]
    if at:
        lines.append(f"  --> {at}")
    lines += notes
    if fix:
        lines.append(f"  fix: {fix}")
    error = kind("\n".join(lines))
    error.code, error.message, error.fix = code, message, fix or None
    if at:
        error.file, error.line, error.column = at
    return error


def from_runtime(
    code: str, message: str, text: str, fix: str, file: str, line: int, column: int, witness: str
) -> Error:
    """The runtime's error, with its position moved to where the author wrote the line."""
    compiled = _source_map.Position(file, line, column)
    written = _source_map.locate(compiled)
    text = text.replace(f"--> {compiled}", f"--> {written}", 1)
    if written.line != line:
        gutter = str(written.line).rjust(len(str(line)))
        text = re.sub(rf"^( *){line} \|", rf"\g<1>{gutter} |", text, count=1, flags=re.MULTILINE)
    error = Error(text.rstrip("\n"))
    error.code, error.message, error.fix = code, message, fix or None
    error.file = written.file or None
    if written.line:
        error.line, error.column = written.line, written.column
    error.witness = json.loads(witness) if witness else None
    return error


def warn(message: str) -> None:
    """Blames the nearest caller outside this package."""
    package = os.path.dirname(__file__)
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and os.path.dirname(frame.f_code.co_filename) == package:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TileboundWarning, stacklevel=level)
