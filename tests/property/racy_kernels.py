"""Kernels that are safe as written, by family, and mutations of them that may not be."""

import re
from dataclasses import replace
from random import Random

from cases import Case
from layouts import place

# Every kernel takes `x` and `y` of one shape, and the `Index` parameters `n`, which is positive,
# and `o`. A, B and G stand for constants, and {start; extent} for a slice whose ends move together.
FAMILIES = {
    "plain tiles": [
        """
    for i, j in grid(range(0, M, A), range(0, N, B)):
        y[{i; A}, {j; B}] = x[{i; A}, {j; B}]""",
        """
    for i, j in grid(M, cdiv(N, B)):
        y[i, {j * B + o; B}] += 1""",
        """
    for i, p, j in grid(M, 2, range(0, N, 2 * B)):
        y[i, {j + p; 2 * B}:2] = 1""",
        """
    for i, j in points(M, N):
        y[i, N - 1 - j] += x[i, j]""",
        """
    for i, j in grid(M, range(0, N, B)):
        y[i, j + B - 1 - arange(B)] = y[i, {j; B}]""",
    ],
    "halos": [
        """
    for i, j in grid(range(0, M, A), range(0, N, B)):
        y[{i; A}, {j; B}] = x[{i - 1; A}, {j; B}] + x[{i; A}, {j + 1; B}]""",
        """
    for i, j in grid(range(0, M, 2), range(0, N, B)):
        y[i, {j; B}] = y[i - 1, {j - 1; B}] + y[i + 1, {j + 1; B}]""",
        """
    for i, j in grid(M, range(0, N, B + 2)):
        y[i, {j; B}] = y[i, {j - 1; B}] + y[i, {j + 1; B}]""",
    ],
    "run-time steps": [
        """
    for i, j in grid(M, range(0, N, n)):
        for k in range(n):
            y[i, j + k] += 1""",
        """
    for j in grid(range(o, N, n * B)):
        for k in range(j, j + n * B, B):
            y[0, {k; B}] += 1""",
        """
    for i, j in grid(M, range(0, N, n)):
        y.at[i, {j; B}].store(1, where=arange(B) < n)""",
        """
    for j in grid(range(N - 1, -1, -n)):
        y[{0; A}, j] += 1""",
    ],
    "split block numbers": [
        """
    across = cdiv(N, B)
    for p in grid(cdiv(M, A) * across):
        i = p // across * A
        j = p % across * B
        y[{i; A}, {j; B}] += 1""",
        """
    for p in grid(M * N):
        y[p % M, p // M] += 1""",
        """
    for p in grid(M * N):
        y[p // (N * n) * n + p // N % n, p % N] += 1""",
    ],
    "grouped block numbers": [
        """
    down = cdiv(M, A)
    across = cdiv(N, B)
    for p in grid(down * across):
        first = p // (G * across) * G
        size = min(down - first, G)
        i = (first + p % (G * across) % size) * A
        j = p % (G * across) // size * B
        y[{i; A}, {j; B}] += 1""",
        """
    for p in grid(cdiv(M, G) * G * N):
        y[p // (G * N) * G + p % G, p // G % N] += 1""",
        """
    for i, j in grid(M, N):
        y[(i + j) % M, j] += 1""",
    ],
    "grid-stride loops": [
        """
    for p in grid(n):
        for j in range(p * B, N, n * B):
            y[{0; A}, {j; B}] += 1""",
        """
    for p in grid(G):
        for i in range(p, M, G):
            y[i, {0; B}] = x[i, {0; B}]""",
        """
    for p in grid(n):
        for q in range(p, M * N, n):
            y[q // N, q % N] += 1""",
    ],
    "triangular ranges": [
        """
    for i in grid(range(0, M, A)):
        for j in range(0, i + A, B):
            y[{i; A}, {j; B}] += 1""",
        """
    for i in grid(M):
        for j in range(i + 1, N):
            y[i, j] = y[j, i]""",
        """
    for i, j in grid(M, N):
        if j < i:
            t = y[i, j]
            y[i, j] = y[j, i]
            y[j, i] = t""",
    ],
    "guarded stores": [
        """
    for i, j in grid(M, N):
        if j == o:
            y[i, 0] += 1""",
        """
    for i, j in grid(M, range(0, N, B)):
        y.at[i, {j; 2 * B}].store(1, where=arange(2 * B) < B)""",
        """
    for i, j in grid(M, N):
        if j % G != 0:
            continue
        y[i, {j; G}] += 1""",
        """
    for i, p in grid(M, 2):
        if p == 0:
            y[i, {0; B}] += 1
        else:
            y[i, {B; A}] += 1""",
        """
    for i, j in grid(M, N):
        if x[i, j] > 0 and j < 1:
            y[i, 0] = 1
        y.at[i, 1].atomic_add(1)""",
    ],
    "in-place updates": [
        """
    for i, j in grid(range(0, M, A), range(0, N, B)):
        y[{i; A}, {j; B}] = 2 * x[{i; A}, {j; B}]""",
        """
    for i in grid(M):
        for j in range(0, N, B):
            y[i, {j; B}] = x[i, {j; B}] + x[i, {j + 1; B}]""",
        """
    for i in grid(M):
        for j in range(N // 2):
            t = x[i, j]
            y[i, j] = x[i, N - 1 - j]
            y[i, N - 1 - j] = t""",
    ],
    "views of views": [
        """
    for i, j in grid(range(0, M, A), range(0, N, n)):
        y.at[{i; A}, :].at[:, j:j+n][{0; A}, {0; B}] += 1""",
        """
    inner = y.at[1:M - 1, o:N].T
    for i, j in grid(range(0, M, A), N):
        inner[j, {i; A}] += 1""",
        """
    for i, p in grid(M, G):
        part = y.at[i, p * n:(p + 1) * n]
        part.at[1:n][{o - 1; B}] += 1""",
        """
    rows = y.at[0, 0:N // B * B].reshape(N // B, B)
    for i in grid(N // B):
        rows[i, {0; B}] += 1""",
    ],
}

SWAPS = [("//", "%"), ("%", "//"), (" + ", " - "), (" - ", " + "), (" < ", " <= "), ("==", "!=")]
SWAPS += [("!=", "=="), ("min(", "max("), ("x[", "y["), (" * ", " + "), ("and", "or")]


def mutate(random, body):
    """Changes one constant, name or operator."""
    if random.random() < 0.3:
        old, new = random.choice([swap for swap in SWAPS if swap[0] in body] or [("=", "=")])
        at = random.choice([found.start() for found in re.finditer(re.escape(old), body)])
        return body[:at] + new + body[at + len(old) :]
    uses = re.finditer(r"\b(\d+|[ABGMNnoijkpq]|across|size)\b(?![\w, ]* in | =[^=])", body)
    use = random.choice(list(uses))
    word = use.group()
    earlier_lines = body[: body.rfind("\n", 0, use.start())]
    names = [name for name in "ijkpq" if re.search(rf"\b{name}\b[\w, ]* in ", earlier_lines)]
    changed = [f"({word} + 1)", f"({word} - 1)", f"({word} * 2)", f"({word} // 2)"]
    if not word.isdigit() and word not in "ABG":
        changed += [
            f"({word} + o)",
            f"({word} % n)",
            f"min({word}, 2)",
            random.choice([*names, "n"]),
        ]
    return body[: use.start()] + random.choice(changed) + body[use.end() :]


def generate(seed, launches=2):
    """The family, whether the kernel is mutated, and some launches of it."""
    random = Random(seed)
    family = random.choice(list(FAMILIES))
    body = random.choice(FAMILIES[family])
    mutations = random.choice([0, 1, 1, 1, 2, 2])
    for _ in range(mutations):
        body = mutate(random, body)
    for name, values in {"A": [1, 2, 3, 4], "B": [2, 3, 4, 5, 8], "G": [2, 3, 4]}.items():
        body = re.sub(rf"\b{name}\b", str(random.choice(values)), body)
    body = re.sub(r"{(.*?); (.*?)}", r"\1:\1 + (\2)", body)
    source = (
        "@kernel\ndef k(x: In[i32, 2], y: InOut[i32, 2], n: Index, o: Index):\n"
        f"    M, N = y.shape\n    require(x.shape == y.shape, n >= 1){body}\n"
    )
    in_place = family == "in-place updates"
    cases = [random_case(random, source, in_place, mutations > 0) for _ in range(launches)]
    return family, mutations > 0, cases


def random_case(random, source, in_place, may_overlap):
    shape = [random.randint(1, random.choice([3, 10])), random.randint(1, random.choice([5, 20]))]
    scalars = (random.choice([1, 2, 3, 5, 8]), random.randint(-2, 3))
    overlaps = may_overlap and random.random() < 0.1
    y_buffer, y = place(random, 0, "i32", shape, (-7, 7), written=not overlaps)
    if in_place:
        return Case(source, (y_buffer,), (y, y, *scalars))
    x_buffer, x = place(random, 1, "i32", shape, (-7, 7))
    if not overlaps:
        return Case(source, (y_buffer, x_buffer), (x, y, *scalars))
    shift = random.randint(0, y_buffer.size)
    shared = replace(y_buffer, size=max(y_buffer.size, shift + x_buffer.size))
    return Case(source, (shared,), (replace(x, buffer=0, offset=x.offset + shift), y, *scalars))
