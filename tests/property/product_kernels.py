"""Random loops over matrix products, with tiles that are large enough for the tensor cores."""

from random import Random

from cases import Buffer, Case, View
from layouts import place

DTYPES = ["f16", "bf16", "bf16", "f32", "f64", "f8e4m3", "f8e5m2", "i8"]


def operand(random, name, rows, columns, transposed):
    """Each of `rows` and `columns` is a start and an extent."""
    shift = random.choice([""] * 8 + [" + 8", " + a"])
    first, second = (f"{start}:{start} + {extent}" for start, extent in (rows, columns))
    view = name + random.choice([""] * 8 + [".at[a:, :]", ".at[0:50, 0:72]"])
    if shift and rows[0] != "k":
        first = f"{rows[0]}{shift}:{rows[0]}{shift} + {rows[1]}"
    if not transposed:
        return f"{view}[{first}, {second}]"
    return random.choice([f"{view}[{second}, {first}].T", f"{view}.T[{first}, {second}]"])


def body_of(random, dtype, tile, transposed):
    rows, columns, depth = tile
    total = {"f64": "f64", "i8": "i32"}.get(dtype, "f32")
    precision = ', precision="tf32"' if dtype == "f32" and random.random() < 0.7 else ""
    hints = random.choice(["", "", "", ", stages=2", ", stages=3", ", group=2", ", threads=128"])
    inner = f"x.shape[{0 if transposed[0] else 1}]"
    stop = random.choice([inner, inner, f"i + {rows}", f"a * {depth}"])
    lines = [f"acc = zeros(({rows}, {columns}), {total})"]
    if dtype in ("f16", "bf16") and random.random() < 0.35:
        # The first product feeds the second, as in attention.
        lines += [
            f"q = {operand(random, 'x', ('i', rows), ('0', depth), transposed[0])}",
            f"for k in range(0, {stop}, {depth}):",
            f"    s = pad(q, 0) @ pad({operand(random, 'y', ('0', depth), ('k', depth), True)}, 0)",
            f"    s = where(i + arange({rows})[:, None] >= k + arange({depth})[None, :], s, -9)",
            f"    p = {dtype}(maximum(s - max(s, axis=1, keepdims=True), -7))",
            f"    v = {operand(random, 'y', ('k', depth), ('j', columns), transposed[1])}",
            "    acc = acc + p @ pad(v, 0)",
        ]
    else:
        left = operand(random, "x", ("i", rows), ("k", depth), transposed[0])
        right = operand(random, "y", ("k", depth), ("j", columns), transposed[1])
        lines += [f"for k in range(0, {stop}, {depth}):"]
        lines += random.choice([[]] * 5 + [[f"    if k == {depth}:", "        continue"]])
        lines += [f"    acc += dot(pad({left}, 0), pad({right}, 0){precision})"]
    ending = random.choice(["acc", "acc", "maximum(acc, 0) + 1", "acc - max(acc, axis=1)[:, None]"])
    lines += [f"z[i:i + {rows}, j:j + {columns}] = {ending}"]
    lines = random.choice([[]] * 5 + [[f"if i + j == a * {rows}:", "    continue"]]) + lines
    ranges = f"range(0, z.shape[0], {rows}), range(0, z.shape[1], {columns})"
    return [f"for i, j in grid({ranges}{hints}):", *(f"    {line}" for line in lines)]


def place_matrix(random, number, dtype, shape, written=False):
    """Most have aligned rows, of any length."""
    if random.random() < 0.25:
        return place(random, number, dtype, shape, (-3, 3), written=written)
    stride = shape[1] + -shape[1] % 16
    size = (shape[0] - 1) * stride + shape[1]
    buffer = Buffer(dtype, size, -3, 3, random.randrange(1000), gap=0)
    return buffer, View(number, 0, tuple(shape), (stride, 1))


def generate(seed, launches=2):
    random = Random(seed)
    dtype = random.choice(DTYPES)
    tile = [
        random.choice(each) for each in ([16, 48, 64, 64, 128], [8, 32, 64, 80, 128], [16, 32, 64])
    ]
    transposed = [random.random() < 0.25, random.random() < 0.5]
    result = "i32" if dtype == "i8" else random.choice(["f32", "bf16", dtype])
    header = f"def k(x: In[{dtype}, 2], y: In[{dtype}, 2], z: Out[{result}, 2], a: Index):"
    body = body_of(random, dtype, tile, transposed)
    source = "\n".join(["@kernel", header, *(f"    {line}" for line in body), ""])
    cases = []
    for _ in range(launches):
        m, n, k = (
            extent * random.randint(1, most) - random.choice([0, 0, 1, 7])
            for extent, most in zip(tile, (2, 2, 5), strict=True)
        )
        shapes = [
            shape[::-1] if flip else shape
            for shape, flip in zip([(m, k), (k, n)], transposed, strict=True)
        ]
        placed = [place_matrix(random, number, dtype, shape) for number, shape in enumerate(shapes)]
        buffers, views = zip(
            *placed, place_matrix(random, 2, result, (m, n), written=True), strict=True
        )
        cases.append(Case(source, buffers, (*views, random.randint(0, 4))))
    return cases
