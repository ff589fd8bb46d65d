"""Random kernels that are free of races, with random arguments."""

import math
from dataclasses import replace
from random import Random

from cases import Case
from layouts import place
from tile_expressions import FLOATS, INTEGERS, LOADED_MAGNITUDE, Axis, TileWriter

MAX_ELEMENTS = 40_000


class KernelWriter(TileWriter):
    def __init__(self, random):
        super().__init__(random)
        self.in_place = {}
        self.budget = self.pick(0, 1, 1, 2, 2, 3, 4)
        for _ in range(self.pick(1, 1, 1, 1, 2)):
            self.pick(*[self.block_loop] * 9, self.points)()

    def source(self):
        tensors = [f"{t.name}: {t.kind}[{t.dtype}, {len(t.axes)}]" for t in self.tensors]
        header = f"def k({', '.join(tensors)}, a: Index, b: Index):"
        return "\n".join(["@kernel", header, *self.lines, ""])

    def block_loop(self):
        axes = []
        for _ in range(self.pick(1, 1, 2, 2, 2, 3)):
            axes.append(replace(self.new_axis(axes), origin=self.name("c")))
        self.random.shuffle(axes)
        if self.chance(0.25):
            row = Axis(self.pick(128, 256, 512, 1024), axes[0].origin)
            axes = [*(replace(x, extent=self.pick(1, 2, 4)) for x in axes[1:2]), row]
        sink = self.pick(*[self.store] * 6, self.update, self.atomic, self.double, self.staged)
        kind = "Out" if sink in (self.store, self.double, self.staged) else "InOut"
        dtypes = ["i32", "f32", "i64", "f64"] if sink == self.atomic else FLOATS + INTEGERS
        sink(self.tensor(kind, self.pick(*dtypes), axes), axes)

    def grid(self, out, axes):
        ranges = [f"range(0, {out.name}.shape[{k}], {axis.extent})" for k, axis in enumerate(axes)]
        hint = self.pick("", "", "", "", "", ", threads=64", ", threads=256", ", group=2")
        names = [axis.origin for axis in axes]
        return self.block(f"for {', '.join(names)} in grid({', '.join(ranges)}{hint})", *names)

    def own_tile(self, axes, shift=""):
        return ", ".join(f"{x.origin}{shift}:{x.origin}{shift} + {x.extent}" for x in axes)

    def value_for(self, out, axes):
        if self.chance(0.15):
            with self.block(f"if not ({self.condition()})"):
                self.line("continue")
        return f"{out.dtype}({self.tile(axes, self.budget).name})"

    def store(self, out, axes):
        with self.grid(out, axes):
            value = self.value_for(out, axes)
            view = self.view_of(out.name, len(axes))
            subscripts = self.own_tile(axes, self.pick("", "", "", "", " - 1", " + a"))
            if self.chance(0.15):
                self.line(
                    f"{view}.at[{subscripts}].store({value}, where={self.lane_condition(axes)})"
                )
            else:
                self.line(f"{view}[{subscripts}] = {value}")

    def update(self, out, axes):
        with self.grid(out, axes):
            own = f"{out.name}[{self.own_tile(axes)}]"
            self.line(f"{own} += {self.value_for(out, axes)}")
            if self.chance(0.6):
                lanes = [f"{x.origin}:{x.origin} + {x.extent}" for x in axes]
                at = self.random.randrange(len(axes))
                lanes[at] = f"{axes[at].origin} + {axes[at].extent - 1} - arange({axes[at].extent})"
                self.line(f"{own} = {out.name}[{', '.join(lanes)}]")

    def atomic(self, out, axes):
        with self.grid(out, axes):
            tile = self.tile(axes, self.budget)
            tile = self.padded(tile) if self.chance(0.8) else tile
            subscripts = [self.slice(axis) for axis in axes]
            if self.chance(0.6):
                at = self.random.randrange(len(axes))
                subscripts[at] = self.index_tile(axes[at], out, at)
            kinds = [
                "add",
                "add",
                "max",
                "min",
                *([] if out.dtype in FLOATS else ["and", "or", "xor"]),
            ]
            where = f", where={self.lane_condition(axes)}" if self.chance(0.3) else ""
            value = f"{out.dtype}(clamp({tile.name}, -99, 99))"
            self.line(
                f"{out.name}.at[{', '.join(subscripts)}].atomic_{self.pick(*kinds)}({value}{where})"
            )

    def double(self, out, axes):
        """In place, in some launches."""
        source = self.tensor("In", out.dtype, axes)
        self.in_place[source.name] = out.name
        with self.grid(out, axes):
            own = self.own_tile(axes)
            value = self.value_for(out, axes)
            self.line(f"{out.name}[{own}] = 2 * {source.name}[{own}] + {value}")

    def staged(self, out, axes):
        """Through scratch, which a second block loop reads with a halo."""
        stage = self.name("s")
        self.line(f"{stage} = scratch({out.name}.shape, {out.dtype})")
        with self.grid(out, axes):
            value = self.value_for(out, axes)
            self.line(f"{stage}[{self.own_tile(axes)}] = {value}")
        axes = [replace(axis, origin=self.name("c")) for axis in axes]
        with self.grid(out, axes):
            halo = ", ".join(self.slice(axis) for axis in axes)
            self.line(f"{out.name}[{self.own_tile(axes)}] = {stage}[{halo}]")

    def points(self):
        axes = [Axis(self.pick(3, 16, 50), self.name("c")) for _ in range(self.pick(1, 2))]
        out = self.tensor("Out", self.pick("i32", "i64", "f32"), axes)
        source = self.tensor("In", self.pick(*INTEGERS), axes)
        names = [axis.origin for axis in axes]
        point = ", ".join(names)
        lengths = ", ".join(f"{out.name}.shape[{k}]" for k in range(len(axes)))
        left, count, trip = self.name("v"), self.name("v"), self.name("k")
        with self.block(f"for {point} in points({lengths})", *names):
            self.line(f"{left} = i64({source.name}[{point}{self.pick('', ' - 1', ' + a')}])")
            self.line(f"{count} = 0")
            header = self.pick(f"while {left} > 0", f"for {trip} in range({left} + b)")
            with self.block(header):
                self.line(f"{left} = {left} - {self.pick(1, 2)}")
                with self.block(f"if {left} % 3 == {self.pick(0, 1)}"):
                    self.line(self.pick("continue", "break", f"{count} += 10"))
                self.line(f"{count} += {left}")
            with self.block(f"if {self.condition()}"):
                self.line(f"{out.name}[{point}] = {count}")


def random_shapes(random, tensors, tidy):
    """Axes that one coordinate moves along have nearly one length, of a few tiles."""
    lengths, shapes = {}, {}
    for tensor in tensors:
        shape = []
        for axis in tensor.axes:
            tiles = random.randint(1, 3 if axis.origin else 2)
            length = axis.extent * tiles if tidy else random.randint(1, axis.extent * tiles + 2)
            if axis.extent == 1 and not tidy and random.random() < 0.1:
                length = random.randint(1, 70)
            if axis.origin:
                length = lengths.setdefault(axis.origin, length)
            if not tidy and random.random() < 0.2:
                length = max(length + random.randint(-4, 4), 0)
            shape.append(length)
        while math.prod(shape) > MAX_ELEMENTS:
            shape[shape.index(max(shape))] //= 2
        shapes[tensor.name] = shape
    return shapes


def random_case(random, writer):
    tidy = random.random() < 0.3
    # Dense tensors of any length at any address, whose vectors must be realigned.
    odd_rows = not tidy and random.random() < 0.45
    shapes = random_shapes(random, writer.tensors, tidy)
    buffers, views = [], {}
    for tensor in writer.tensors:
        if tensor.name in writer.in_place and random.random() < 0.7:
            views[tensor.name] = views[writer.in_place[tensor.name]]
            continue
        values = (0 if tensor.dtype.startswith("u") else -LOADED_MAGNITUDE, LOADED_MAGNITUDE)
        if tensor.indexes:
            name, axis = tensor.indexes
            stray = random.random() < 0.05
            values = (-stray, max(shapes[name][axis] - 1, 0) + stray)
        buffer, views[tensor.name] = place(
            random,
            len(buffers),
            tensor.dtype,
            shapes[tensor.name],
            values,
            written=tensor.kind != "In",
            tidy=tidy or odd_rows or random.random() < 0.2,
        )
        if odd_rows:
            buffer = replace(buffer, gap=random.choice([None, 0, 0, 1, 2, 3, 5]))
        buffers.append(buffer)
    scalars = (random.choice([-9, -1, 0, 1, 2, 2, 3, 4, 8]) for _ in "ab")
    return Case(writer.source(), tuple(buffers), (*views.values(), *scalars))


def generate(seed, launches=2):
    """Some launches of one kernel."""
    random = Random(seed)
    writer = KernelWriter(random)
    return [random_case(random, writer) for _ in range(launches)]
