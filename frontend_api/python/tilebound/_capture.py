"""Turns a Python function, with the helpers and constants that it uses, into a module's text.

The text is the author's own, so that errors and plans quote it. Only references to things outside
a function are rewritten, and only where the language would not know them as they stand: `T.exp`
becomes `tb.exp`, and `config.BLOCK` the constant `config_BLOCK`.
"""

import ast
import contextlib
import inspect
import linecache
import numbers
from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any, NamedTuple, cast

from . import _source_map, language
from ._errors import refusal
from ._source_map import Position, Span


class ModuleText(NamedTuple):
    source: str
    file: str
    first_line: int


def capture(kernel: FunctionType, enclosing: Mapping[str, Any]) -> ModuleText:
    """`enclosing` holds the local names that the kernel's signature could see."""
    module = _Module(kernel)
    module.add(_Definition(kernel), kernel.__code__.co_name, enclosing)
    while module.pending:
        helper, name = module.pending.pop()
        module.add(_Definition(helper), name, None)
    return module.text()


class _Definition:
    """The source of one function, moved to the left margin, and the edits to make to it."""

    def __init__(self, function: FunctionType) -> None:
        code = function.__code__
        try:
            lines, first_line = inspect.getsourcelines(code)
        except OSError as error:
            message = f"the source of `{code.co_name}` cannot be read"
            raise refusal("io", message, "put it in a file, or use `tb.compile(text)`") from error
        indent = len(lines[0]) - len(lines[0].lstrip())
        self.function = function
        self.span = Span(code.co_filename, first_line, len(lines), indent)
        self.lines = [(line[:indent].lstrip() + line[indent:]).rstrip("\r\n") for line in lines]
        node = None if code.co_name == "<lambda>" else ast.parse("\n".join(self.lines)).body[0]
        if not isinstance(node, ast.FunctionDef):
            at = Position(code.co_filename, first_line, indent + 1)
            raise refusal("syntax", f"`{code.co_name}` is not a plain `def`", at=at)
        self.node = node
        self.edits: list[tuple[ast.expr, str]] = []

    def unquote_annotations(self) -> None:
        """Plain quotes become parentheses, so that nothing moves."""
        for part in ast.walk(self.node.args):
            quoted = part.annotation if isinstance(part, ast.arg) else None
            if not (isinstance(quoted, ast.Constant) and isinstance(quoted.value, str)):
                continue
            text = "(" + " ".join(quoted.value.split()) + ")"
            try:
                ast.parse(text, mode="eval")
            except SyntaxError:
                message = f"the annotation `{quoted.value}` is not an expression"
                raise refusal("syntax", message, at=self.position(quoted)) from None
            self.edits.append((quoted, text))
        if self.edits:
            self.lines, self.edits = self._edited_lines(), []
            self.node = cast(ast.FunctionDef, ast.parse("\n".join(self.lines)).body[0])

    def position(self, node: ast.expr) -> Position:
        file, first_line, _, indent = self.span
        return Position(file, first_line + node.lineno - 1, indent + node.col_offset + 1)

    def closure(self) -> dict[str, Any]:
        values = {}
        cells = self.function.__closure__ or ()
        for name, cell in zip(self.function.__code__.co_freevars, cells, strict=True):
            with contextlib.suppress(ValueError):  # Not assigned yet.
                values[name] = cell.cell_contents
        return values

    def local_names(self) -> set[str]:
        return {
            node.arg if isinstance(node, ast.arg) else node.id
            for node in ast.walk(self.node)
            if isinstance(node, ast.arg)
            or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        }

    def defaults(self) -> Iterator[tuple[ast.expr, Any]]:
        """Each default as it was written, and the value that Python gave it."""
        args = self.node.args
        yield from zip(args.defaults, self.function.__defaults__ or (), strict=False)
        for parameter, node in zip(args.kwonlyargs, args.kw_defaults, strict=True):
            if node:
                yield node, (self.function.__kwdefaults__ or {})[parameter.arg]

    def edited(self, name: str) -> list[str]:
        """The same number of lines, edited and with no decorators."""
        header, *body = self._edited_lines()[self.node.lineno - 1 :]
        header = "def" + header.removeprefix("def").replace(self.node.name, name, 1)
        return [*[""] * (self.node.lineno - 1), header, *body]

    def _edited_lines(self) -> list[str]:
        """A tree's offsets count bytes."""
        lines = [line.encode() for line in self.lines]
        for node, text in sorted(self.edits, key=lambda e: (-e[0].lineno, -e[0].col_offset)):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            if last > first:
                text = "(" + text + "\n" * (last - first) + ")"
            joined = lines[first][: node.col_offset] + text.encode()
            lines[first : last + 1] = (joined + lines[last][node.end_col_offset :]).split(b"\n")
        return [line.decode() for line in lines]


class _Module:
    def __init__(self, kernel: FunctionType) -> None:
        self.file = kernel.__code__.co_filename
        self.pending: list[tuple[FunctionType, str]] = []
        self.lines: dict[int, str] = {}
        self.copies: Counter[Span] = Counter()
        self.constants: list[str] = []
        self.meanings: dict[str, object] = {kernel.__code__.co_name: kernel}

    def add(self, definition: _Definition, name: str, enclosing: Mapping[str, Any] | None) -> None:
        """Only the kernel has an `enclosing` scope, and annotations that mean something."""
        if enclosing is not None:
            definition.unquote_annotations()
        node, local_names = definition.node, definition.local_names()
        scope = ChainMap(definition.closure(), definition.function.__globals__)
        signature_scope = ChainMap(dict(enclosing or {}), scope)
        for statement in node.body:
            self._rewrite(definition, statement, scope, local_names)
        for default, value in definition.defaults():
            text = _literal(value)
            if text is None:
                self._rewrite(definition, default, signature_scope, set())
            elif any(isinstance(part, ast.Name) for part in ast.walk(default)):
                definition.edits.append((default, text))
        if enclosing is not None:
            for part in ast.walk(node.args):
                if isinstance(part, ast.arg) and part.annotation:
                    self._rewrite(definition, part.annotation, signature_scope, set())

        span, file_length = definition.span, len(linecache.getlines(self.file))
        start = _source_map.place(self.file, file_length, span, self.copies[span])
        self.copies[span] += 1
        self.lines.update(enumerate(definition.edited(name), start))
        if enclosing is not None:
            self.lines[start + node.lineno - 2] = "@kernel"

    def text(self) -> ModuleText:
        first, last = min(self.lines), max(self.lines)
        lines = [self.lines.get(number, "") for number in range(first, last + 1)]
        return ModuleText("\n".join([*lines, *self.constants, ""]), self.file, first)

    def _rewrite(
        self, definition: _Definition, root: ast.AST, scope: Mapping[str, Any], hidden: set[str]
    ) -> None:
        stack = [root]
        while stack:
            node = stack.pop()
            path = _dotted_path(node)
            if not path:
                hints = getattr(node, "annotation", None), getattr(node, "returns", None)
                stack.extend(child for child in ast.iter_child_nodes(node) if child not in hints)
            elif (first := ast.unparse(path[0])) in scope and first not in hidden:
                self._rewrite_reference(definition, path, scope[first], hidden)

    def _rewrite_reference(
        self, definition: _Definition, path: list[ast.expr], value: object, hidden: set[str]
    ) -> None:
        """Follows `a`, `a.b`, `a.b.c` to the first value that a kernel can use."""
        for node in path:
            written = ast.unparse(node)
            if isinstance(node, ast.Attribute):
                if not hasattr(value, node.attr):
                    at = definition.position(node)
                    raise refusal("type", f"`{written}` is not defined", at=at)
                value = getattr(value, node.attr)
            if (text := self._spell(value, written, hidden)) is not None:
                if text != written:
                    definition.edits.append((node, text))
                return
        # A bare `exp` is the language's, even in a file that has imported NumPy's.
        if not hasattr(language, written):
            message = f"`{written}` is a `{type(value).__name__}`, which a kernel cannot use"
            fix = "use numbers, dtypes and plain functions; pass tensors as arguments"
            raise refusal("type", message, fix, at=definition.position(node))

    def _spell(self, value: object, written: str, hidden: set[str]) -> str | None:
        """How the module's text refers to `value`, or None if it cannot."""
        if isinstance(value, language.Name):
            return written if written == value.name else f"tb.{value.name}"
        literal = _literal(value)
        if literal is None and not isinstance(value, FunctionType):
            return None
        if literal == written:
            return written
        meaning = literal or value
        name = written.replace(".", "_")
        while name in hidden or self.meanings.get(name, meaning) != meaning:
            name += "_"
        if name not in self.meanings:
            self.meanings[name] = meaning
            if isinstance(value, FunctionType):
                self.pending.append((value, name))
            else:
                self.constants.append(f"{name} = {literal}")
        return name


def _dotted_path(node: ast.AST) -> list[ast.expr]:
    """For `a.b.c` the nodes of `a`, `a.b` and `a.b.c`; empty for any other kind of node."""
    path: list[ast.expr] = []
    while isinstance(node, ast.Attribute):
        path.append(node)
        node = node.value
    return [node, *reversed(path)] if isinstance(node, ast.Name) else []


def _literal(value: object) -> str | None:
    """A constant as the language writes it."""
    if value is None or isinstance(value, bool | str):
        return repr(value)
    if isinstance(value, numbers.Integral):
        return repr(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))  # `inf` and `nan` are the language's too.
    if isinstance(value, language.DType):
        return f"tb.{value.name}"
    if isinstance(value, tuple):
        items = [_literal(item) for item in value]
        return None if None in items else "(" + "".join(f"{item}, " for item in items) + ")"
    return None
