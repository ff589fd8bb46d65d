"""Where the lines of a decorated kernel's module were written.

The module is named after the kernel's file, and that file's functions keep their own lines in it.
Helpers from other files get lines past the file's end, which no other module of that name uses. So
a position identifies its origin by itself, even in a fault that is collected much later.
"""

import threading
from typing import NamedTuple


class Position(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Span(NamedTuple):
    """Lines of a file, from which `indent` leading characters were removed."""

    file: str
    first_line: int
    line_count: int
    indent: int


_lock = threading.Lock()
_placed: dict[str, dict[tuple[Span, int], int]] = {}


def place(module: str, module_length: int, span: Span, copy: int) -> int:
    """The line at which `span` starts in modules of that name, whose file has that length.

    `copy` counts the closures of one definition that a module holds.
    """
    with _lock:
        placed = _placed.setdefault(module, {})
        if span.file == module and copy == 0:
            return placed.setdefault((span, copy), span.first_line)
        ends = [start + other.line_count for (other, _), start in placed.items()]
        return placed.setdefault((span, copy), max([module_length + 1, *ends]))


def locate(position: Position) -> Position:
    with _lock:
        for (span, _), start in reversed(_placed.get(position.file, {}).items()):
            if 0 <= (offset := position.line - start) < span.line_count:
                return Position(span.file, span.first_line + offset, position.column + span.indent)
    return position


def origins(module: str) -> dict[int, tuple[str, int]]:
    """For native code, each line that has moved: its "file:line", and the columns that it lost."""
    with _lock:
        return {
            start + offset: (f"{span.file}:{span.first_line + offset}", span.indent)
            for (span, _), start in _placed.get(module, {}).items()
            if (span.file, span.first_line, span.indent) != (module, start, 0)
            for offset in range(span.line_count)
        }
