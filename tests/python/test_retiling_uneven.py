"""Where a block's trips depend on where it starts, each row still gets just those of its own."""

import numpy as np
import pytest
import retiling_cases
from retiling_cases import FILL, SIM, agreed

import tilebound as tb

# Every trip changes every row, and their order matters, so one too many or too few shows.
TRIPS = """
@kernel
def k(a: In[f16, 2], b: In[f16, 2], ids: In[i32, 1], c: Out[f32, 2], W: Index,
      BM: Const, BN: Const):
    M, N = a.shape[0], b.shape[0]
    require(a.shape[1] == 16, b.shape[1] == 16, ids.shape[0] >= 2)
    for i in grid({grid}):
        {before}
        acc = full((BM, 16), 3, f32)
        count = zeros((1, BM), i32)
        for j in range({trips}):
            s = pad(a[i:i+BM, 0:16] @ b[j:j+BN, 0:16].T, 0)
            acc = max(s, axis=1, keepdims=True) - acc
            count = (count * 3 + j) % 1009
            {inside}
        {guard}c[i:i+BM, 0:16] = acc + f32(count.T)
"""
CAUSAL = "0, min(i + BM, N), BN"
WINDOW = "max(i - W, 0) // BN * BN, min(i + BM, N), BN"

ATTEND = """
def attend(q, k, v, o, i, D, BM, BN):
    top, total = full((BM,), -inf, f32), zeros((BM,), f32)
    acc = zeros((BM, D), f32)
    rows = q[i:i+BM, 0:D]
    for j in range(0, min(i + BM, k.shape[0]), BN):
        s = rows @ k[j:j+BN, 0:D].T
        s = where((j + arange(BN))[None, :] <= (i + arange(BM))[:, None], s, -inf)
        new = maximum(top, max(s, axis=1))
        p, fade = exp(s - new[:, None]), exp(top - new)
        total = total * fade + sum(p, axis=1)
        acc = acc * fade[:, None] + f16(p) @ v[j:j+BN, 0:D]
        top = new
    o[i:i+BM, 0:D] = acc / total[:, None]
"""
ATTENTION = f"""{ATTEND}
@kernel
def k(q: In[f16, 2], k: In[f16, 2], v: In[f16, 2], o: Out[f32, 2], BM: Const, BN: Const):
    D = const(q.shape[1])
    require(k.shape == q.shape, v.shape == q.shape, o.shape == q.shape)
    for i in grid(range(0, q.shape[0], BM)):
        attend(q, k, v, o, i, D, BM, BN)
"""
PACKED = f"""{ATTEND}
@kernel
def k(q: In[f16, 2], k: In[f16, 2], v: In[f16, 2], starts: In[Int, 1], o: Out[f32, 2],
      longest: Index, BM: Const):
    require(k.shape == q.shape, v.shape == q.shape, o.shape == q.shape, ascending(starts))
    for b, i in grid(starts.shape[0] - 1, range(0, longest, BM)):
        lo, hi = starts[b], starts[b + 1]
        check(0 <= lo and hi <= q.shape[0] and hi - lo <= longest)
        if i < hi - lo:
            attend(q.at[lo:hi], k.at[lo:hi], v.at[lo:hi], o.at[lo:hi], i, 16, BM, 32)
"""


@pytest.fixture(scope="module")
def always():
    yield from retiling_cases.observe_elsewhere()


def source_of(trips=CAUSAL, grid="range(0, M, BM)", before="pass", inside="pass", guard=""):
    return TRIPS.format(trips=trips, grid=grid, before=before, inside=inside, guard=guard)


def arguments_of(tile=(32, 16), rows=300, spare=0):
    random = np.random.default_rng(rows)
    a, b = (random.integers(-2, 3, (n, 16)).astype(np.float16) for n in (rows, 270))
    return [a, b, np.int32([37, 150]), np.full((rows + spare, 16), FILL, np.float32), 70, *tile]


def changed(always, target=SIM, tile=(32, 16), rows=300, spare=0, **parts):
    observed = agreed(always, source_of(**parts), lambda: arguments_of(tile, rows, spare), target)
    assert observed.error is None
    return observed


@pytest.mark.parametrize("target", [SIM, "cpu"])
@pytest.mark.parametrize(
    "trips",
    [
        CAUSAL,
        WINDOW,
        "i, N, BN",
        "i, i + BM, BN",
        "i - W, i + 5, BN",
        "2 * i, 200, BN",
        "3, N - i, BN",
        "0, i % 96, BN",
        "0, min(i + ids[0], ids[1]), BN",
        "ids[0], i, BN",
        "0, i32(sqrt(f32(i)) * 9), BN",
        "i + BM - BN, -1, -BN",
        "N, i, -BN",
    ],
)
def test_each_row_takes_the_trips_of_its_own_block(always, trips, target):
    assert changed(always, target, trips=trips).changed() == {"i"}


@pytest.mark.parametrize("trips", [CAUSAL, WINDOW])
@pytest.mark.parametrize("tile", [(16, 16), (64, 128), (48, 32), (96, 64), (320, 64)], ids=str)
def test_the_new_block_need_not_hold_whole_ones(always, tile, trips):
    assert changed(always, tile=tile, rows=401, trips=trips).changed() == {"i"}


@pytest.mark.parametrize(
    "parts",
    [
        {"grid": "range(7, M - 100, BM)", "trips": "0, i + BM, BN"},
        {"grid": "range(-40, 1, BM)", "trips": "-64, i + BM, BN"},
        {"grid": "cdiv(M, BM)", "before": "i = i * BM"},
        {"before": "check(ids[0] > 0)"},
        {"inside": "for n in range(2):\n                acc = 1 - 2 * acc % 7"},
        {"guard": "if i < c.shape[0]: "},
        {"before": "if i >= c.shape[0]: continue", "grid": "range(0, 2 * M, BM)"},
    ],
    ids=str,
)
def test_other_grids_and_blocks(always, parts):
    assert changed(always, spare=50, **parts).changed() == {"i"}


@pytest.mark.parametrize(
    "parts, words",
    [
        ({"trips": "max(i - W, 0), i, BN"}, "may start between another block's trips"),
        ({"trips": "i * ids[0], N, BN"}, "starts where data says"),
        ({"trips": "0, i, W"}, "has no constant step"),
        ({"inside": "if j > W: break"}, "may end early"),
        ({"inside": "c[i:i+BM, 16] = 1.0"}, "has an effect"),
        ({"inside": "acc += b[ids[0], 0:16]"}, "may fault"),
        ({"inside": "acc += pad(b[0, ids[W // 70]:ids[W // 70] + 16], 0)"}, "may fault"),
        (
            {
                "trips": "i - 64, min(2 * (i - 64), 32), 16",
                "inside": "n = ids[j // 16]; acc += pad(b[0, n:n+16], 0)",
            },
            "may fault",
        ),
        ({"before": "n = 0", "inside": "n += 1; acc += f32(n)"}, "carries a value that its lanes"),
        ({"inside": "for n in range(i // 99): acc += 1"}, "holds another like it"),
        ({"guard": "if i < W: "}, "may skip an effect"),
        ({"before": "n = 1" + "; n = n * i % 99" * 15, "trips": "0, n, BN"}, "is too long"),
    ],
    ids=str,
)
def test_explain_says_why_the_rows_stay(always, parts, words):
    observed = changed(always, **parts)
    assert not observed.changed()
    assert f"depends on where a tile starts or ends, and {words}" in observed.schedule


@pytest.mark.parametrize("target, tile", [(SIM, (64, 64)), (SIM, (16, 32)), ("cpu", (16, 16))])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_masked_key_reaches_only_the_rows_that_it_did(always, target, tile, poison):
    def arguments():
        q, k, v = np.random.default_rng(0).normal(0, 0.5, (3, 201, 32)).astype(np.float16)
        v[120, 3] = k[190, 5] = poison
        return [q, k, v, np.zeros(q.shape, np.float32), *tile]

    observed = agreed(always, ATTENTION, arguments, target, tolerance=2e-3)
    assert observed.changed() == {"i"}
    first = 120 // tile[1] * tile[1]
    column = observed.arguments[3][:, 3]
    assert np.isfinite(column[:first]).all() and not np.isfinite(column[first:]).any()


@pytest.mark.parametrize("dtype, rows", [(np.int32, 16), (np.int32, 64), (np.int64, 32)])
def test_packed_sequences_get_taller_blocks(always, dtype, rows):
    def arguments():
        q, k, v = np.random.default_rng(0).normal(0, 0.5, (3, 300, 16)).astype(np.float16)
        v[100] = v[290:] = np.nan
        return [q, k, v, dtype([0, 5, 5, 170, 290]), np.full(q.shape, FILL, "f"), 200, rows]

    assert agreed(always, PACKED, arguments, tolerance=2e-3).changed() == {"i"}


def explained(tile, width=128, source=ATTENTION):
    q, k, v = (np.empty((65536, width), np.float16) for _ in range(3))
    return str(tb.compile(source).k.explain_for(SIM, q, k, v, np.empty(q.shape, "f"), *tile))


@pytest.mark.parametrize(
    "tile, loops",
    [((16, 16), 2), ((32, 64), 2), ((64, 64), 2), ((64, 128), 1), ((256, 128), 1)],
    ids=str,
)
def test_causal_attention_gets_128_rows_and_keeps_its_overlap(tile, loops):
    text = explained(tile)
    assert f"retiled as 128 x {tile[1]} x 128" in text
    assert text.count("it runs during the next trip's other work") == 1
    assert text.count("left operand in registers") == loops


def test_blocks_that_share_no_trip_are_not_merged():
    source = ATTENTION.replace("range(0, min(", "range(i, min(")
    assert "no other pays at these sizes" in explained((64, 64), source=source)


@pytest.mark.parametrize("tile, is_retiled", [((32, 32), False), ((32, 64), True)], ids=str)
def test_the_old_values_of_an_odd_trip_need_room(tile, is_retiled):
    assert ("retiled as 64 x" in explained(tile, width=256)) == is_retiled


def test_a_sliding_window_has_odd_trips_at_both_ends():
    text = explained((64, 64), source=ATTENTION.replace("(0, min(", "(max(i - 1024, 0), min("))
    assert "retiled as 128 x 64 x 128" in text
    assert text.count("it runs during the next trip's other work") == 1


def test_a_bundle_holds_the_taller_block(tmp_path):
    q, k = np.zeros((2, 3001, 32), np.float16)
    v, o = np.ones_like(q), np.zeros(q.shape, np.float32)
    v[2040] = np.nan
    module = tb.compile(ATTENTION)
    named = {"q": q, "k": k, "v": v, "o": o, "BM": 16, "BN": 16}
    tb.build(module, tmp_path / "k.tbb", "cpu", [(module.k, named)])
    kernel = tb.load(tmp_path / "k.tbb").k.on("cpu")
    assert "`i` steps by 64" in str(kernel.explain_for("cpu", q, k, v, o, 16, 16))
    kernel(q, k, v, o, 16, 16)
    tb.synchronize()
    assert (o[:2032] == 1).all() and np.isnan(o[2032:]).all()
