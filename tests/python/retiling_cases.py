"""Products that are put together from parts, each of which says whose step it depends on.

`observe` runs in a process where `runtime.retile` is "always", so small tensors are retiled too.
"""

import multiprocessing
import re
import textwrap
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np

import tilebound as tb

FILL = 77
SIM = "sim:cuda"

TEMPLATE = """
@kernel
def k(a: In[f16, 2], b: In[f16, 2], row: In[f32, 1], ids: In[i32, 1], c: InOut[f32, 2],
      flag: Index, BM: Const, BN: Const, BK: Const):
    M, K = a.shape
    N = b.shape[1]
{facts}
{grid}
        acc = zeros((BM, BN), f32)
{loop}
{epilogue}
{store}
"""
TRIPS = "for k in range(0, K, BK):\n    "
A, B = "a[i:i+BM, k:k+BK]", "b[k:k+BK, j:j+BN]"
ROWS, COLUMNS = "(i + arange(BM))", "(j + arange(BN))"

# Each part is its source, and the coordinates that must keep their steps.
PARTS = {
    "facts": {
        "stated": ("require(b.shape[0] == K, c.shape == (M, N))", ""),
        "unstated": ("pass", ""),
    },
    "grid": {
        "ranges": ("for i, j in grid(range(0, M, BM), range(0, N, BN)):", ""),
        "swapped": ("for j, i in grid(range(0, N, BN), range(0, M, BM), group=2, stages=2):", ""),
        "inner": ("for i, j in grid(range(3, M - 40, BM), range(-5, N - 9, BN)):", ""),
        "numbered": (
            "for i, j in grid(cdiv(M, BM), cdiv(N, BN)):\n    i, j = i * BM, BN * j",
            "",
        ),
        "gaps": ("for i, j in grid(range(0, M, 2 * BM), range(0, N, BN)):", "i"),
        "falling": ("for i, j in grid(range(0, M, BM), range(N - BN, -BN, -BN)):", "j"),
        "threads": ("for i, j in grid(range(0, M, BM), range(0, N, BN), threads=128):", "ijk"),
    },
    "loop": {
        "plain": (f"{TRIPS}acc += {A} @ {B}", ""),
        "padded": (f"{TRIPS}acc += pad({A}, 0) @ pad({B}, 0)", ""),
        "computed": (f"{TRIPS}acc += f16({A} + 1) @ f16({B} - 1)", ""),
        "partial": (f"for k in range(5, K - 20, BK):\n    acc += {A} @ {B}", ""),
        "split": (
            f"for s in range(0, K, 3 * BK):\n    for k in range(s, s + 3 * BK, BK):\n"
            f"        acc += {A} @ {B}",
            "",
        ),
        "twice": (f"{TRIPS}acc += {A} @ {B}\n    acc += {A} @ b[k:k+BK, j+1:j+1+BN]", ""),
        "indexed": (f"{TRIPS}acc += a[{ROWS}[:, None], k + arange(BK)] @ {B}", ""),
        "wrapped": (f"{TRIPS}acc += pad(a[{ROWS} % 50, k:k+BK], 0) @ pad({B}, 0)", ""),
        "masked": (f"{TRIPS}acc += where({ROWS}[:, None] >= k + arange(BK), {A}, 0) @ {B}", ""),
        "ones": (f"{TRIPS}acc += pad({A}, 1) @ pad({B}, 1)", "k"),
        "scaled trips": (f"{TRIPS}acc += ({A} @ {B}) * row[k // BK]", "k"),
        "fading": (f"{TRIPS}acc = -acc + {A} @ {B}", "k"),
        "leaving": (f"{TRIPS}acc += {A} @ {B}\n    if flag == 1:\n        break", "k"),
        "trip's lanes": (f"{TRIPS}acc += f16({A} * f16(arange(BK) % 3)) @ {B}", "k"),
        "halo": (
            f"{TRIPS}acc += pad(a[i:i+BM, k:k+BK+16], 0) @ pad(b[k:k+BK+16, j:j+BN], 0)",
            "k",
        ),
        "triangular": (f"for k in range(0, min(i + BM, K), BK):\n    acc += {A} @ {B}", "k"),
        "loaded start": (
            f"for k in range(0, K - K % BK, BK):\n"
            f"    acc += a[i:i+BM, min(ids[0], 0) + k + arange(BK)] @ pad({B}, 0)",
            "k",
        ),
        "gathered": (f"{TRIPS}acc += a[ids[i:i+BM], k:k+BK] @ {B}", "i"),
    },
    "epilogue": {
        "none": ("pass", ""),
        "bias": ("acc = maximum(acc + row[j:j+BN], 0) * row[i:i+BM][:, None]", ""),
        "diagonal": (
            f"acc = where({ROWS}[:, None] < {COLUMNS}, acc, f32({ROWS} % 7)[:, None])",
            "",
        ),
        "apart": ("acc = where(arange(BM)[:, None] - arange(BN) < j - i, acc, 1)", ""),
        "branch": ("if flag == 1:\n    acc += pad(row[j:j+BN], 0)", ""),
        "padding": ("acc = pad(acc, 9)", ""),
        "transposed": ("acc = (acc.T + row[i:i+BM]).T", ""),
        "residual": ("acc += c[i:i+BM, j:j+BN]", ""),
        "scalar": ("acc += f32(i)", "i"),
        "lane": ("acc += f32(arange(BN))", "j"),
        "block scales": ("acc *= row[j // BN]", "j"),
        "row maximum": ("acc = pad(acc, 0)\nacc -= max(acc, axis=1, keepdims=True)", "j"),
        "column sums": ("acc = cumsum(pad(acc, 0), axis=0)", "i"),
        "total": ("acc += max(pad(acc, 0))", "ij"),
        "first row": ("acc = pad(acc, 0)\nacc += acc[0:1, :]", "i"),
        "reversed": ("acc = pad(acc, 0)[:, ::-1]", "j"),
        "skipping": ("if j > i + 64:\n    continue", "ij"),
    },
    "store": {
        "plain": ("c[i:i+BM, j:j+BN] = acc", ""),
        "where": (f"c.at[i:i+BM, j:j+BN].store(acc, where={COLUMNS} % 3 != 0)", ""),
        "view": ("c.at[2:, :N - 1][i-2:i-2+BM, j:j+BN] = acc", ""),
        "atomic": ("c.at[i:i+BM, j:j+BN].atomic_max(pad(acc, 0))", ""),
        "own rows": ("c.at[i:i+BM-1][0:BM, j:j+BN] = acc", "i"),
    },
}


@dataclass(frozen=True)
class Case:
    facts: str = "stated"
    grid: str = "ranges"
    loop: str = "plain"
    epilogue: str = "none"
    store: str = "plain"
    tile: tuple = (32, 32, 16)
    sizes: tuple = (150, 75, 90)
    flag: int = 1

    def parts(self):
        return {kind: PARTS[kind][getattr(self, kind)] for kind in PARTS}

    def kept(self):
        return {name for _, names in self.parts().values() for name in names}

    def source(self):
        depths = {"facts": 4, "grid": 4, "loop": 8, "epilogue": 8, "store": 8}
        texts = {
            kind: textwrap.indent(text, " " * depths[kind])
            for kind, (text, _) in self.parts().items()
        }
        return TEMPLATE.format(**texts)

    def arguments(self):
        """Small integers, so that every order of adding gives the same bits."""
        m, n, k = self.sizes
        random = np.random.default_rng(m + n + k)
        spare = 70 if self.facts == "unstated" else 0
        return [
            random.integers(-2, 3, (m, k)).astype(np.float16),
            random.integers(-2, 3, (k, n)).astype(np.float16),
            random.integers(-2, 3, m + n + k).astype(np.float32),
            random.integers(0, max(m, 1), m).astype(np.int32),
            np.full((m + spare, n + spare), FILL, np.float32),
            self.flag,
            *self.tile,
        ]


def random_case(seed):
    random = np.random.default_rng(seed)
    parts = {kind: str(random.choice(list(names))) for kind, names in PARTS.items()}
    # With these a block can only take in whole neighbours.
    is_whole = {"numbered", "gathered", "loaded start", "atomic"} & set(parts.values())
    return Case(
        **parts,
        tile=tuple(int(random.choice([16, 32] if is_whole else [16, 24, 48])) for _ in range(3)),
        sizes=tuple(int(random.integers(41, most)) for most in (200, 300, 150)),
        flag=int(random.integers(2)),
    )


@dataclass
class Observed:
    """What a launch left in its arguments, or its error."""

    arguments: list
    error: str | None
    schedule: str

    def changed(self):
        return set(re.findall(r"`(\w+)` steps by", self.schedule))


def start():
    tb.configure({"runtime.retile": "always"})


def observe(source, arguments, device, **named):
    kernel = tb.compile(source).k.on(device)
    try:
        schedule = str(kernel.explain_for(device, *arguments, **named)).partition("schedule for")[2]
        kernel(*arguments, **named)
        tb.synchronize()
    except tb.Error as error:
        return Observed(arguments, str(error), "")
    return Observed(arguments, None, schedule)


def observe_elsewhere():
    """For a fixture: yields `observe`, in a process that retiles at any size."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, start) as pool:
        yield lambda *arguments, **named: pool.submit(observe, *arguments, **named).result()


def agreed(always, source, make_arguments, device=SIM, tolerance=0):
    """What was observed on `device`, once it has matched the reference."""
    reference = observe(source, make_arguments(), "debug")
    observed = always(source, make_arguments(), device)
    assert observed.error == reference.error
    if observed.error is None:
        for found, expected in zip(observed.arguments, reference.arguments, strict=True):
            np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    return observed
