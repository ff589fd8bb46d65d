"""Random stores of packed elements, with layouts, strides and offsets that may split a byte."""

import math
from dataclasses import replace
from random import Random

from cases import PACKED, Case
from layouts import place

SHAPES = [(n,) for n in (1, 2, 3, 8, 30, 64, 64, 128, 130, 512, 2048)]
SHAPES += [(1, 16), (2, 2), (2, 7), (3, 10), (4, 32), (8, 8), (16, 2), (16, 64), (5, 1)]


def layout_of(random, shape, threads):
    """Runs of lanes, along either axis, go round the threads in some order."""
    names = ["p", "q"][: len(shape)]
    lane = "p"
    if len(shape) == 2:
        lane = random.choice([f"p * {shape[1]} + q"] * 3 + [f"q * {shape[0]} + p"])
    lane = f"({lane} + {random.choice([0, 0, 0, 1, 2])})"
    run, replicas = random.choice([1, 2, 2, 2, 3, 4, 8, 32]), random.choice([1, 1, 1, 2])
    among = threads // replicas
    thread = f"({lane} // {run} * {random.choice([1, 1, 5, among - 1])} + {random.choice([0, 7])})"
    register = f"{lane} % {run} + {lane} // {run * among} * {run}"
    if replicas == 1:
        return f"layout({shape}, lambda {', '.join(names)}: ({thread} % {among}, {register}))"
    result = f"({thread} % {among} + {among} * r, {register})"
    return f"layout({shape}, lambda {', '.join(names)}, r: {result}, replicas=2)"


def placement(random, shape, threads):
    chance = random.random()
    if chance < 0.45:
        return ""
    if chance < 0.6:
        return f", width={random.choice([1, 2, 2, 4, 8])}"
    return f", layout={layout_of(random, shape, threads)}"


def tile_body(random, shape, dtype):
    threads = random.choice([64, 64, 128])
    step = random.choice([1, 1, 1, 2, 3])
    steps = [1] * (len(shape) - 1) + [step]
    names = ["i", "j"][: len(shape)]
    axes = list(zip(names, shape, steps, strict=True))

    def subscripts(shift):
        *rows, (name, extent, _) = axes
        last = f"{name}{shift}:{name}{shift} + {extent * step}:{step}"
        return ", ".join([*(f"{row}:{row} + {count}" for row, count, _ in rows), last])

    def store(view, value):
        where = random.choice([""] * 5 + [f", where=arange({shape[-1]}) % 3 != 0"])
        return f"{view}.store({value}{where}{placement(random, shape, threads)})"

    # With a few blocks, rows and tiles that share a byte are races, which hide the layouts' errors.
    is_alone = random.random() < 0.4
    ranges = [
        "1" if is_alone else f"range(0, y.shape[{k}], {extent * stride})"
        for k, (_, extent, stride) in enumerate(axes)
    ]
    shifts = ["", "", "", " + 1", " + 2", " + a"]
    lines = [f"t = {dtype}(x[{subscripts(random.choice(shifts))}])"]
    if random.random() < 0.3:
        whole = ", ".join(f"0:{extent}" for extent in shape)
        moved = whole[: whole.rindex("0:")] + f"1:{shape[-1] + 1}"
        lines.append(f"stage = shared({shape}, {dtype})")
        lines.append(store(f"stage.at[{random.choice([whole, whole, moved])}]", "t"))
        lines.append(f"t = stage[{random.choice([whole, moved])}]")
    shift = random.choice(shifts)
    lines.append(store(f"y.at[{subscripts(shift)}]", "t"))
    if step > 1 and random.random() < 0.7:
        lines.append(store(f"y.at[{subscripts(shift + ' + 1')}]", f"{dtype}(f32(t) + 1)"))
    header = f"for {', '.join(names)} in grid({', '.join(ranges)}, threads={threads}):"
    return [header, *(f"    {line}" for line in lines)], [n * s for _, n, s in axes]


def points_body(random, shape, dtype):
    point = ", ".join(["i", "j"][: len(shape)])
    lengths = ", ".join(f"y.shape[{k}]" for k in range(len(shape)))
    value = f"{dtype}(f32(x[{point}{random.choice(['', ' + a'])}]) - 1)"
    return [f"for {point} in points({lengths}):", f"    y[{point}] = {value}"], shape


def place_tensor(random, number, dtype, shape, written):
    tidy = random.random() < 0.5
    buffer, view = place(random, number, dtype, shape, (-7, 7), written=written, tidy=tidy)
    odd = int(dtype in PACKED and random.random() < 0.25)
    return replace(buffer, size=buffer.size + odd), replace(view, offset=view.offset + odd)


def generate(seed, launches=2):
    random = Random(seed)
    shape, dtype = random.choice(SHAPES), random.choice(PACKED)
    given = random.choice([dtype, dtype, dtype, random.choice(PACKED), "f32", "i8"])
    body, tile = random.choice([tile_body] * 9 + [points_body])(random, shape, dtype)
    header = f"def k(x: In[{given}, {len(shape)}], y: Out[{dtype}, {len(shape)}], a: Index):"
    source = "\n".join(["@kernel", header, *(f"    {line}" for line in body), ""])
    cases = []
    for _ in range(launches):
        lengths = [n * random.randint(1, 3) - random.choice([0, 0, 1, math.isqrt(n)]) for n in tile]
        x_buffer, x = place_tensor(random, 0, given, lengths, written=False)
        y_buffer, y = place_tensor(random, 1, dtype, lengths, written=True)
        cases.append(Case(source, (x_buffer, y_buffer), (x, y, random.randint(-2, 3))))
    return cases
