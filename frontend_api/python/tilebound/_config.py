"""The configuration of the process's one runtime."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._errors import refusal

Path = str | os.PathLike[str]
Value = Path | int | bool | Sequence[Path]


def configure(settings: Mapping[str, Value] | None = None, *, file: Path | None = None) -> None:
    """Names the TOML file, and sets keys such as "backend.cpu.threads" over it and the environment.

    It must come before the first kernel or device is used.
    """
    texts = [(key, as_text(value)) for key, value in (settings or {}).items()]
    if not _native.configure(os.fsencode(file or ""), texts):
        fix = "call `tb.configure` once, before any kernel or device is used"
        raise refusal("config", "the runtime has already been configured", fix)


def configuration() -> dict[str, Any]:
    """What `tilebound config` shows: each value with its source, and the process's device."""
    report: dict[str, Any] = json.loads(_native.report_config())
    return report


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list | tuple):
        return json.dumps([as_text(item) for item in value], ensure_ascii=False)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
