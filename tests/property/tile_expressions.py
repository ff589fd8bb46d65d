"""Random statements that compute a tile of a given shape.

Every value is a whole number, and every sum stays below 2^24. Floats are then exact in any order
of summation, fused or not, so devices must agree to the last bit.
"""

import contextlib
import math
from dataclasses import dataclass, replace

FLOATS = ["f32", "f32", "f32", "f16", "bf16", "f64", "f8e4m3", "f8e5m2"]
INTEGERS = ["i32", "i32", "i64", "i8", "i16", "u8", "u16", "u32"]
EXTENTS = [1, 2, 3, 4, 4, 5, 7, 8, 8, 12, 16, 16, 24, 32, 33, 64, 80, 128, 256, 1000, 1024, 4096]
MAX_LANES = 4096
MAX_MAGNITUDE = 2000
LOADED_MAGNITUDE = 7


@dataclass(frozen=True)
class Axis:
    """Of a tile: its extent, and the coordinate that moves it, if any."""

    extent: int
    origin: str | None = None


@dataclass(frozen=True)
class Tile:
    name: str
    is_float: bool
    magnitude: int
    edges: int = 0
    """How many loads it has its edges from. Those of several may disagree."""


@dataclass
class Tensor:
    name: str
    kind: str
    dtype: str
    axes: list
    """The `Axis` that each of its axes is sized for."""
    indexes: tuple | None = None
    """The tensor and the axis that its elements are positions in."""


def shape_of(axes):
    return tuple(axis.extent for axis in axes)


def lanes_of(axes):
    return math.prod(shape_of(axes))


class TileWriter:
    def __init__(self, random):
        self.random = random
        self.lines = []
        self.depth = 1
        self.tensors = []
        self.scalars = ["a", "b"]
        self.names = 0

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def line(self, text):
        self.lines.append("    " * self.depth + text)

    @contextlib.contextmanager
    def block(self, header, *scalars):
        self.line(header + ":")
        outer, self.scalars = self.scalars, [*self.scalars, *scalars]
        self.depth += 1
        yield
        self.depth -= 1
        self.scalars = outer

    def define(self, text, is_float, magnitude, edges=0):
        if magnitude > MAX_MAGNITUDE:
            text, magnitude = f"clamp({text}, -99, 99)", 99
        tile = Tile(self.name("t"), is_float, magnitude, edges)
        self.line(f"{tile.name} = {text}")
        return tile

    def tensor(self, kind, dtype, axes, indexes=None):
        self.tensors.append(
            Tensor(self.name("x" if kind == "In" else "y"), kind, dtype, axes, indexes)
        )
        return self.tensors[-1]

    def new_axis(self, beside=(), most=MAX_LANES):
        room = min(most, max(MAX_LANES // lanes_of(beside), 1))
        return Axis(self.pick(*[extent for extent in EXTENTS if extent <= room]))

    def condition(self):
        left, right = self.pick(*self.scalars), self.pick(*self.scalars)
        return self.pick(f"{left} % 3 != 1", f"{left} < {right} + 5", f"0 <= {left} + {right} < 40")

    def lane_numbers(self, axes, axis):
        subscripts = ", ".join(":" if k == axis else "None" for k in range(len(axes)))
        return f"arange({axes[axis].extent})" + (f"[{subscripts}]" if len(axes) > 1 else "")

    def lane_condition(self, axes):
        if not axes or self.chance(0.2):
            return self.condition()
        one, other = (self.lane_numbers(axes, self.random.randrange(len(axes))) for _ in "12")
        scalar = self.pick(*self.scalars)
        return self.pick(f"{one} % 3 != 0", f"{one} + {scalar} < 9", f"{one} >= {other} - {scalar}")

    def slice(self, axis):
        start = axis.origin or "0"
        if self.chance(0.3):
            start += self.pick(
                " + 1", " + 8", " + a", " - b", *([" - 1", " - 4"] if axis.origin else [])
            )
        step = self.pick(2, 3) if self.chance(0.08) else 1
        return f"{start}:{start} + {axis.extent * step}" + (f":{step}" if step > 1 else "")

    def view_of(self, name, rank):
        """A view, or a view of one, that has the tensor's axes."""
        while rank and self.chance(0.2):
            bounds = [self.pick(":", ":", "1:", "a:", "2:30", "b:b + 20") for _ in range(rank)]
            name += f".at[{', '.join(bounds)}]"
        return name

    def padded(self, tile, always=True):
        """Without `always`, only as often as the edges call for it."""
        if tile.edges == 0 or not (always or self.chance(0.95 if tile.edges > 1 else 0.2)):
            return tile
        return self.define(
            f"pad({tile.name}, {self.pick(0, 1, 3)})", tile.is_float, max(tile.magnitude, 3)
        )

    def tile(self, axes, budget):
        """Writes the statements, about `budget` operations deep. No axes give a scalar."""
        if budget <= 0:
            return self.pick(*[self.load] * 6, self.gather, self.counted)(axes)
        makers = [self.binary] * 3 + [self.reduction] * 2
        makers += [self.cast, self.select, self.loop, self.branch]
        if axes:
            makers += [
                self.broadcast,
                self.scan,
                self.window,
                self.reshape,
                self.concat,
                self.staged_on_chip,
            ]
        if len(axes) > 1:
            makers += [self.permute] * 2
        if len(axes) == 2 and lanes_of(axes) <= 1024:
            makers += [self.product]
        return self.pick(*makers)(axes, budget - self.pick(1, 1, 2))

    def load(self, axes, dtype=None):
        dtype = dtype or self.pick(*FLOATS, *INTEGERS)
        sized, subscripts = list(axes), [self.slice(axis) for axis in axes]
        if not axes or (len(axes) < 3 and self.chance(0.2)):
            at = self.random.randint(0, len(axes))
            sized.insert(at, Axis(4))
            subscripts.insert(at, self.pick("0", "a", f"{self.pick(*self.scalars)} % 3"))
        order = list(range(len(sized)))
        if self.chance(0.15):
            self.random.shuffle(order)
        name = self.tensor("In", dtype, [sized[order.index(k)] for k in range(len(order))]).name
        if order != sorted(order):
            name += ".T" if len(order) == 2 else f".permute{tuple(order)}"
        elif len(sized) == 2 and self.chance(0.1):
            self.tensors[-1].axes = [Axis(lanes_of(sized))]
            width = sized[1].extent + self.pick(0, 1)
            rows = f"{name}.shape[0] // {width}"
            name += f".at[0:{rows} * {width}].reshape({rows}, {width})"
        view = self.view_of(name, len(sized))
        text = f"{view}[{', '.join(subscripts)}]"
        if axes and self.chance(0.15):
            where = self.lane_condition(axes)
            text = f"{view}.at[{', '.join(subscripts)}].load(where={where}, other=2)"
        return self.define(text, dtype in FLOATS, LOADED_MAGNITUDE, 1 if axes else 0)

    def index_tile(self, axis, tensor, at):
        """Positions in axis `at` of `tensor`, loaded or computed."""
        if self.chance(0.4):
            origin, lanes = axis.origin or "a", f"arange({axis.extent})"
            return self.pick(
                f"{origin} + {axis.extent - 1} - {lanes}", f"({lanes} * 3 + {origin}) % 11"
            )
        ids = self.tensor("In", self.pick("i32", "i64", "i16"), [axis], (tensor.name, at))
        return f"{ids.name}[{self.slice(axis)}]"

    def gather(self, axes):
        if not axes:
            return self.load(axes)
        table = self.tensor("In", self.pick(*FLOATS, *INTEGERS), list(axes))
        subscripts = [self.slice(axis) for axis in axes]
        at = self.random.randrange(len(axes))
        subscripts[at] = self.index_tile(axes[at], table, at)
        text = f"{table.name}[{', '.join(subscripts)}]"
        return self.define(text, table.dtype in FLOATS, LOADED_MAGNITUDE, 2)

    def counted(self, axes):
        terms = [f"{self.lane_numbers(axes, k)} * {k + 1}" for k in range(len(axes))]
        return self.define(f"({' + '.join([*terms, self.pick(*self.scalars)])}) % 13", False, 13)

    def alike(self, *tiles):
        """In one dtype."""
        dtype = self.pick("f32", "f32", "f64") if any(t.is_float for t in tiles) else "i64"
        return dtype, [f"{dtype}({tile.name})" for tile in tiles]

    def binary(self, axes, budget):
        x, y = self.tile(axes, budget), self.tile(axes, budget - 1)
        is_float = x.is_float or y.is_float
        forms = ["{} + {}", "{} - {}", "{} * {}", "minimum({}, {})", "maximum({}, abs({}))"]
        form = self.pick(*forms, *([] if is_float else ["{} // {}", "{} % {}", "{} ^ {}"]))
        operands = [x.name, y.name] if self.chance(0.5) else self.alike(x, y)[1]
        magnitude = x.magnitude * y.magnitude if "*" in form else 2 * (x.magnitude + y.magnitude)
        return self.define(form.format(*operands), is_float, magnitude, x.edges + y.edges)

    def cast(self, axes, budget):
        x, dtype = self.tile(axes, budget), self.pick(*FLOATS, "i8", "u8", "i16", "i32", "i64")
        return self.define(f"{dtype}({x.name})", dtype in FLOATS, x.magnitude + 256, x.edges)

    def select(self, axes, budget):
        x, y = self.tile(axes, budget), self.tile(axes, budget - 1)
        dtype, (left, right) = self.alike(x, y)
        tests = [f"{left} < {right}", f"{left} != 1", self.lane_condition(axes)]
        test = self.pick(*tests, *([f"present({x.name})"] if axes else []))
        magnitude = max(x.magnitude, y.magnitude)
        return self.define(
            f"where({test}, {left}, {right})", dtype != "i64", magnitude, x.edges + y.edges
        )

    def reduction(self, axes, budget):
        if len(axes) >= 3:
            return self.broadcast(axes, budget)
        at, extra = self.random.randint(0, len(axes)), self.new_axis(axes)
        x = self.padded(self.tile([*axes[:at], extra, *axes[at:]], budget), always=False)
        edges = x.edges if axes else 0
        function = self.pick("sum", "sum", "max", "min", "argmax", "argmin", "any", "all")
        if function in ("any", "all"):
            return self.define(f"i32({function}({x.name} > 0, axis={at}))", False, 1, edges)
        text = f"{function}({x.name}, axis={at})"
        if function.startswith("arg"):
            return self.define(text, False, extra.extent, edges)
        # With no lane present, `max` and `min` give an identity that is past every limit.
        magnitude = x.magnitude * extra.extent if function == "sum" else math.inf
        return self.define(text, x.is_float, magnitude, edges)

    def scan(self, axes, budget):
        at = self.random.randrange(len(axes))
        if axes[at].extent <= 33 and self.chance(0.25):
            x = self.padded(self.tile(axes, budget))
            return self.define(f"sort({x.name}, axis={at})", x.is_float, x.magnitude)
        x = self.padded(self.tile(axes, budget), always=False)
        magnitude = x.magnitude * axes[at].extent
        return self.define(f"cumsum({x.name}, axis={at})", x.is_float, magnitude, x.edges)

    def broadcast(self, axes, budget):
        at = self.random.randrange(len(axes))
        x, y = self.tile(axes, budget - 1), self.tile([*axes[:at], *axes[at + 1 :]], budget)
        subscripts = ", ".join("None" if k == at else ":" for k in range(len(axes)))
        text = f"{x.name} - {y.name}" + (f"[{subscripts}]" if len(axes) > 1 else "")
        return self.define(
            text, x.is_float or y.is_float, x.magnitude + y.magnitude, x.edges + y.edges
        )

    def permute(self, axes, budget):
        order = self.random.sample(range(len(axes)), len(axes))
        x = self.tile([axes[order.index(k)] for k in range(len(axes))], budget)
        return self.define(f"{x.name}.permute{tuple(order)}", x.is_float, x.magnitude, x.edges)

    def with_extent(self, axes, at, extent):
        return [replace(axis, extent=extent) if k == at else axis for k, axis in enumerate(axes)]

    def window(self, axes, budget):
        at, start = self.random.randrange(len(axes)), self.pick(0, 1, 4)
        step = self.pick(1, 1, 2)
        end = start + axes[at].extent * step
        larger = self.with_extent(axes, at, end + self.pick(0, 1))
        if lanes_of(larger) > MAX_LANES:
            return self.tile(axes, budget)
        x = self.tile(larger, budget)
        subscripts = ", ".join(
            f"{start}:{end}:{step}" if k == at else ":" for k in range(len(axes))
        )
        return self.define(f"{x.name}[{subscripts}]", x.is_float, x.magnitude, x.edges)

    def reshape(self, axes, budget):
        lanes = lanes_of(axes)
        rows = self.pick(*[n for n in (1, 2, 3, 4, 5, 8, 16) if lanes % n == 0])
        other = [Axis(rows), Axis(lanes // rows)] if rows > 1 else [Axis(lanes)]
        x = self.padded(self.tile(other, budget))
        return self.define(f"{x.name}.reshape({shape_of(axes)})", x.is_float, x.magnitude)

    def concat(self, axes, budget):
        at = self.random.randrange(len(axes))
        if axes[at].extent == 1:
            return self.tile(axes, budget)
        first = self.pick(axes[at].extent // 2, self.random.randrange(1, axes[at].extent))
        x, y = (
            self.padded(self.tile(self.with_extent(axes, at, extent), budget - 1))
            for extent in (first, axes[at].extent - first)
        )
        dtype, parts = self.alike(x, y)
        text = f"concat(({', '.join(parts)}), axis={at})"
        return self.define(text, dtype != "i64", max(x.magnitude, y.magnitude))

    def product(self, axes, _budget):
        inner = self.new_axis([max(axes, key=lambda axis: axis.extent)], most=32)
        dtype = self.pick("f32", "f16", "bf16", "f64", "i8")
        x = self.padded(self.load([axes[0], inner], dtype), always=self.chance(0.5))
        y = self.padded(self.load([inner, axes[1]], dtype))
        magnitude = x.magnitude * y.magnitude * inner.extent
        return self.define(f"{x.name} @ {y.name}", x.is_float, magnitude, x.edges)

    def staged_on_chip(self, axes, budget):
        x, stage = self.tile(axes, budget), self.name("s")
        dtype = "f32" if x.is_float else "i32"
        self.line(f"{stage} = shared({shape_of(axes)}, {dtype})")
        written, read = (", ".join(self.slice(Axis(axis.extent)) for axis in axes) for _ in "12")
        self.line(f"{stage}[{written}] = {x.name}")
        return self.define(f"{stage}[{read}]", x.is_float, x.magnitude, 1)

    def start_variable(self, axes):
        dtype, name = self.pick("f32", "f32", "f64", "i32", "i64"), self.name("v")
        self.line(f"{name} = " + (f"full({shape_of(axes)}, 1, {dtype})" if axes else f"{dtype}(1)"))
        return name, dtype

    def loop(self, axes, budget):
        name, dtype = self.start_variable(axes)
        trip = self.name("k")
        moved = list(axes)
        if axes and self.chance(0.6):
            at = self.random.randrange(len(axes))
            moved[at] = Axis(axes[at].extent, trip)
        step = self.pick(1, 2, *shape_of(axes))
        ranges = [f"0, {step} * a, {step}", f"0, {3 * step}, {step}", "b, 0, -3", "a"]
        with self.block(f"for {trip} in range({self.pick(*ranges)})", trip):
            if self.chance(0.25):
                with self.block(f"if {self.condition()}"):
                    self.line(self.pick("continue", "break"))
            x = self.padded(self.tile(moved, budget))
            form = self.pick("{} + {}", "maximum({}, {})", "1 - {} + {}")
            self.line(f"{name} = " + form.format(name, f"{dtype}({x.name})"))
        return self.define(name, dtype in FLOATS, 16 * (x.magnitude + 1))

    def branch(self, axes, budget):
        name, dtype = self.start_variable(axes)
        magnitude = 1
        for header in [f"if {self.condition()}", "else"][: self.pick(1, 2)]:
            with self.block(header):
                x = self.padded(self.tile(axes, budget))
                self.line(f"{name} = {dtype}({x.name})")
                magnitude = max(magnitude, x.magnitude)
        return Tile(name, dtype in FLOATS, magnitude)
