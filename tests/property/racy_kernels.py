"""Kernels that are safe as written, by family, and mutations of them that may not be."""

import re
from dataclasses import replace
from random import Random

from cases import Buffer, Case, View
from layouts import place

# Every kernel takes `x` and `y` of one shape, a short list `ids`, and the `Index` parameters `n`,
# which is positive, and `o`. A, B and G stand for constants, and {start; extent} for a slice whose
# ends move together.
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
    "carried counters": [
        """
    for p in grid(n):
        k = p * B
        while k < N:
            y[0, {k; B}] += 1
            k += n * B""",
        """
    for i, p in grid(M, cdiv(N, G * B)):
        k = p * G * B
        for _ in range(G):
            y[i, {k; B}] += 1
            k += B""",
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
    "loaded data": [
        """
    for i, j in grid(M, N):
        if x[i, j] > 0 and j < 1:
            y[i, 0] = 1
        y.at[i, 1].atomic_add(1)""",
        """
    require(ascending(ids))
    for p in grid(ids.shape[0] - 1):
        part = y.at[0, ids[p]:ids[p + 1]]
        for j in range(0, N, B):
            part[{j; B}] += 1""",
        """
    require(ascending(ids))
    for i, p in grid(M, ids.shape[0] - 1):
        for j in range(max(ids[p], 0), min(ids[p + 1], N)):
            y[i, j] += 1""",
        """
    require(distinct(ids))
    for p in grid(ids.shape[0]):
        k = ids[p]
        if 0 <= k and k < M * N:
            y[k // N, k % N] += 1""",
        """
    require(distinct(ids, below=N))
    for i, p in grid(M, range(0, ids.shape[0], 2)):
        lanes = ids[{p; 2}]
        y.at[i, lanes].store(1, where=(0 <= lanes) & (lanes < N))""",
    ],
}

SWAPS = [("//", "%"), ("%", "//"), (" + ", " - "), (" - ", " + "), (" < ", " <= "), ("==", "!=")]
SWAPS += [("!=", "=="), ("min(", "max("), ("x[", "y["), (" * ", " + "), ("and", "or")]


def names_before(body, at):
    """Of the coordinates, as far as the lines before position `at` define them."""
    lines = body[: body.rfind("\n", 0, at)]
    return [name for name in "ijkpq" if re.search(rf"\b{name}\b[\w, ]* in ", lines)]


def random_index(random, names, depth=2):
    if depth == 0 or random.random() < 0.4:
        return random.choice([*names, *names, *names, "0", "1", "o", "n", "M", "N"])
    left, right = (random_index(random, names, depth - 1) for _ in "12")
    divisor = random.choice(["2", "3", "B", "n"])
    forms = [f"({left} {sign} {right})" for sign in "++-*"]
    forms += [f"({left} {sign} {divisor})" for sign in ("*", "//", "%")]
    return random.choice([*forms, f"min({left}, {right})", f"max({left}, {right})"])


def add_access(random, body):
    """After the last statement, perhaps under a guard."""
    names = names_before(body, len(body))
    row, column, left, right = (random_index(random, names) for _ in "1234")
    place = f"[{row}, {random.choice([column, f'{{{column}; B}}'])}]"
    forms = [
        f"y{place} = 3",
        f"y.at{place}.atomic_add(1)",
        f"check(sum(y[{row}, {{{column}; 2}}]) < 9999)",
    ]
    guard = f"if {left} {random.choice(['==', '<', '>='])} {right}: " * (random.random() < 0.5)
    return body + re.findall(r"\n *", body)[-1] + guard + random.choice(forms)


def mutate(random, body):
    """Changes one constant, name or operator."""
    if random.random() < 0.3:
        old, new = random.choice([swap for swap in SWAPS if swap[0] in body] or [("=", "=")])
        at = random.choice([found.start() for found in re.finditer(re.escape(old), body)])
        return body[:at] + new + body[at + len(old) :]
    uses = re.finditer(r"\b(\d+|[ABGMNnoijkpq]|across|size)\b(?![\w, ]* in | \+?=[^=])", body)
    use = random.choice(list(uses))
    word = use.group()
    changed = [f"({word} + 1)", f"({word} - 1)", f"({word} * 2)", f"({word} // 2)"]
    if not word.isdigit() and word not in "ABG":
        changed += [
            f"({word} + o)",
            f"({word} % n)",
            f"min({word}, 2)",
            random_index(random, names_before(body, use.start())),
        ]
    return body[: use.start()] + random.choice(changed) + body[use.end() :]


def generate(seed, launches=2):
    """The family, whether the kernel is mutated, and some launches of it."""
    random = Random(seed)
    family = random.choice(list(FAMILIES))
    body = random.choice(FAMILIES[family])
    mutations = random.choice([0, 1, 1, 1, 2, 2])
    for _ in range(mutations):
        body = random.choice([mutate, mutate, mutate, add_access])(random, body)
    for name, values in {"A": [1, 2, 3, 4], "B": [2, 3, 4, 5, 8], "G": [2, 3, 4]}.items():
        body = re.sub(rf"\b{name}\b", str(random.choice(values)), body)
    body = re.sub(r"{(.*?); (.*?)}", r"\1:\1 + (\2)", body)
    # A mutated `while` might never end.
    limited = r"\1trips = 0\1\2\1    trips += 1\1    if trips > 40: break"
    body = re.sub(r"(\n +)(while .*)", limited, body)
    source = (
        "@kernel\ndef k(x: In[i32, 2], y: InOut[i32, 2], ids: In[i32, 1], n: Index, o: Index):\n"
        f"    M, N = y.shape\n    require(x.shape == y.shape, n >= 1){body}\n"
    )
    in_place = family == "in-place updates"
    cases = [random_case(random, source, in_place, mutations > 0) for _ in range(launches)]
    return family, mutations > 0, cases


def random_case(random, source, in_place, may_overlap):
    shape = [random.randint(1, random.choice([3, 10])), random.randint(1, random.choice([5, 20]))]
    count = random.randint(1, 5)
    ids = Buffer(
        "i32", count, -1, shape[1] + 1, random.randrange(1000), is_sorted=random.random() < 0.8
    )
    rest = (View(0, 0, (count,), (1,)), random.choice([1, 2, 3, 5, 8]), random.randint(-2, 3))
    overlaps = may_overlap and random.random() < 0.1
    y_buffer, y = place(random, 1, "i32", shape, (-7, 7), written=not overlaps)
    if in_place:
        return Case(source, (ids, y_buffer), (y, y, *rest))
    x_buffer, x = place(random, 2, "i32", shape, (-7, 7))
    if not overlaps:
        return Case(source, (ids, y_buffer, x_buffer), (x, y, *rest))
    shift = random.randint(0, y_buffer.size)
    shared = replace(y_buffer, size=max(y_buffer.size, shift + x_buffer.size))
    return Case(source, (ids, shared), (replace(x, buffer=1, offset=x.offset + shift), y, *rest))
