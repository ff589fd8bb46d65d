"""Kernels that are given other tiles compute what `debug` computes with their own."""

import numpy as np
import pytest
import retiling_cases
from retiling_cases import PARTS, SIM, Case, agreed, observe, random_case

import tilebound as tb

PLAIN = tb.compile(Case().source()).k


@pytest.fixture(scope="module")
def always():
    yield from retiling_cases.observe_elsewhere()


def check(always, case):
    observed = agreed(always, case.source(), case.arguments)
    assert observed.error is None
    assert observed.changed() == set("ijk") - case.kept(), observed.schedule
    for name in case.kept():
        assert (
            f"`{name}` keeps its step, because" in observed.schedule
            or "`threads` is given" in observed.schedule
        )


@pytest.mark.parametrize("kind, part", [(kind, part) for kind in PARTS for part in PARTS[kind]])
def test_each_part_changes_the_steps_that_it_may(always, kind, part):
    check(always, Case(**{kind: part}, sizes=(140, 50, 70)))


@pytest.mark.parametrize("seed", range(24))
def test_parts_at_random(always, seed):
    check(always, random_case(seed))


@pytest.mark.parametrize(
    "tile", [(96, 192, 48), (100, 7, 5), (192, 288, 72), (256, 32, 128)], ids=str
)
@pytest.mark.parametrize("facts", PARTS["facts"])
def test_a_tile_need_not_divide_the_new_one(always, tile, facts):
    case = Case(facts, "inner", "partial", tile=tile, sizes=(150, 110, 101))
    assert "retiled as 128 x 256 x 64" in agreed(always, case.source(), case.arguments).schedule


@pytest.mark.parametrize("sizes", [(0, 5, 5), (5, 0, 5), (5, 5, 0), (1, 1, 1)], ids=str)
def test_empty_and_tiny_tensors(always, sizes):
    check(always, Case(sizes=sizes))


def test_the_cpu_only_enlarges_tiles(always):
    case = Case("unstated", "inner", "partial", "diagonal", tile=(24, 80, 8))
    assert (
        "retiled as 64 x 80 x 32" in agreed(always, case.source(), case.arguments, "cpu").schedule
    )


@pytest.mark.parametrize("tile", [(4, 1024, 8), (2, 32768, 2), (4, 8, 4096)], ids=str)
def test_a_tile_that_is_long_already_is_not_enlarged_without_bound(always, tile):
    case = Case(tile=tile, sizes=(9, 9, 9))
    assert not agreed(always, case.source(), case.arguments, "cpu").changed() & set("ij")


def edited(old, new, **parts):
    source = Case(**parts).source()
    assert old in source
    return source.replace(old, new)


STORE = "c[i:i+BM, j:j+BN] = acc"


@pytest.mark.parametrize(
    "addition, words",
    [
        ("print(flag)", "`i` keeps its step, because line 14 prints"),
        ("check(i < M)", "`i` keeps its step, because line 14 depends on where a tile starts"),
        ("shared((4,), f32)[0] = 1.0", "as written, because line 14 uses `shared`"),
        (
            "c.at[i:i+BM, j:j+BN].store(acc, width=4)",
            "as written, because line 14 places its lanes",
        ),
        ("c.at[0, j:j+BN].atomic_max(-99.0)", "`i` keeps its step, because line 14 writes no"),
    ],
)
def test_explain_names_the_obstacle(always, addition, words):
    source = edited(STORE, f"{STORE}\n        {addition}")
    assert words in always(source, Case(sizes=(20, 20, 20)).arguments(), SIM).schedule


def test_a_fault_names_one_of_the_authors_blocks(always):
    case = Case(tile=(48, 48, 16), sizes=(40, 40, 40))
    source = edited(STORE, f"check(ids[0] < flag)\n        {STORE}")
    passing = always(source, [*case.arguments()[:5], 99, *case.tile], SIM)
    assert "retiled as 48 x 192 x 64" in passing.schedule
    failing = agreed(always, source, lambda: [*case.arguments()[:5], 0, *case.tile])
    assert failing.error.startswith("error[fault]")


@pytest.mark.parametrize(
    "old, new, code",
    [
        ("c.shape == (M, N)", "c.shape == (M, N), M % BM == 0", "contract"),
        (STORE, "c[i:i+BM, j*flag//2:j*flag//2+BN] = acc", "race"),
        (STORE, "c[i:i+BM, j:j+BN] = acc + f32(i8(i + arange(BM)))[:, None]", "contract"),
    ],
)
def test_refusals_are_those_of_the_kernel_as_written(always, old, new, code):
    assert agreed(always, edited(old, new), Case().arguments).error.startswith(f"error[{code}]")


def test_operands_that_go_on_past_the_loop_need_not_agree(always):
    source = edited("K, BK):", "48, BK):").replace("b.shape[0] == K", "b.shape[0] >= 48, K >= 48")

    def arguments():
        a, *rest = Case().arguments()
        return [a[:, :50], *rest]

    assert agreed(always, source, arguments).changed() == set("ijk")


def test_a_launch_that_only_the_new_tile_fails_keeps_its_own(always):
    """The author's tiles are whole, so the two that leave the `if` have no edges to disagree."""
    source = edited(STORE, f"if flag == 1:\n            acc += row[j:j+BN]\n        {STORE}")
    source = source.replace("(M, N))", "(M, N), N % BN == 0, row.shape[0] >= N)")
    observed = agreed(always, source, Case(sizes=(40, 64, 40)).arguments)
    assert "stay as written, because with others edges that meet" in observed.schedule


def test_an_edge_that_a_branch_rules_out_does_not_appear(always):
    source = edited(
        "acc = zeros((BM, BN), f32)",
        "acc = zeros((BM, BN), f32)\n"
        "        bias = zeros((BN,), f32)\n"
        "        if row.shape[0] >= N:\n"
        "            bias = row[j:j+BN]",
    )
    source = source.replace(STORE, f"{STORE} + pad(bias, 5)").replace(
        "(M, N))", "(M, N), N % BN == 0)"
    )

    def arguments():
        a, b, row, *rest = Case(sizes=(40, 64, 40)).arguments()
        return [a, b, row[:3], *rest]

    assert "would gain an edge" in agreed(always, source, arguments).schedule


def test_each_block_loop_is_retiled_under_its_condition(always):
    source = """
@kernel
def k(a: In[f16, 3], w: In[f16, 2], c: Out[f32, 3], flag: Index):
    B, M, K = a.shape
    require(w.shape == (K, K), c.shape == a.shape)
    between = scratch((B, M, K), f16)
    for i, n, j in grid(range(0, M, 16), B, range(0, K, 16)):
        between[n, i:i+16, j:j+16] = product(a.at[n], w, i, j) > 0
    if flag == 1:
        for i, n, j in grid(range(0, M, 16), B, range(0, K, 16)):
            c[n, i:i+16, j:j+16] = product(between.at[n], w.T, i, j)

def product(a, w, i, j):
    acc = zeros((16, 16), f32)
    for k in range(0, a.shape[1], 16):
        acc += a[i:i+16, k:k+16] @ w[k:k+16, j:j+16]
    return acc
"""
    a, w, *_ = Case(sizes=(60, 40, 40)).arguments()
    for flag in 0, 1:
        observed = agreed(
            always, source, lambda f=flag: [a.reshape(2, 30, 40), w, np.ones((2, 30, 40), "f"), f]
        )
        assert observed.schedule.count("is retiled as") == 2


def test_two_sums_share_the_room_of_one(always):
    source = edited(
        "acc += a[", "other += a[i:i+BM, k:k+BK] @ b[k:k+BK, j+1:j+1+BN]\n            acc += a["
    )
    source = source.replace("acc = zeros((BM, BN), f32)", "acc = other = zeros((BM, BN), f32)")
    source = source.replace(STORE, f"{STORE} * pad(other, 0)")
    assert "retiled as 128 x 128 x 64" in agreed(always, source, Case().arguments).schedule


def tensors(m, n, k):
    shapes = [(m, k), (k, n), (1,), (1,), (m, n)]
    return [np.empty(shape, dtype) for shape, dtype in zip(shapes, "eefif", strict=True)]


def explained(sizes, tile, **named):
    return str(PLAIN.explain_for(SIM, *tensors(*sizes), 0, *tile, **named))


@pytest.mark.parametrize(
    "sizes, tile, words",
    [
        ((4096, 4096, 4096), (16, 16, 16), "retiled as 128 x 256 x 64"),
        ((4096, 4096, 4096), (256, 256, 64), "retiled as 128 x 256 x 64"),
        ((1024, 1024, 1024), (32, 32, 32), "retiled as 128 x 64 x 64"),
        ((1536, 1536, 1536), (128, 256, 64), "retiled as 128 x 192 x 64"),
        ((256, 256, 256), (32, 32, 32), "no other pays at these sizes"),
        ((16, 16384, 4096), (16, 64, 64), "no other pays at these sizes"),
        ((4096, 4096, 16), (128, 256, 16), "no other pays at these sizes"),
    ],
)
def test_the_sizes_choose_the_tile(sizes, tile, words):
    assert words in explained(sizes, tile)


@pytest.mark.parametrize(
    "parts, output, is_taken",
    [
        ({"epilogue": "bias"}, np.float16, True),
        ({}, np.float32, False),
        ({"epilogue": "residual"}, np.float16, False),
        ({"epilogue": "row maximum"}, np.float16, False),
        ({"loop": "computed"}, np.float16, False),
        ({"loop": "twice"}, np.float16, False),
    ],
    ids=str,
)
def test_only_a_plain_block_takes_a_special_tile(parts, output, is_taken):
    kernel = tb.compile(Case(**parts).source().replace("InOut[f32", "InOut[Float")).k
    *inputs, c = tensors(17000, 256, 4096)
    text = str(kernel.explain_for(SIM, *inputs, np.empty(c.shape, output), 0, 128, 256, 64))
    assert ("retiled as 136 x 256 x 64" in text) == is_taken


@pytest.mark.parametrize(
    "value, is_taken",
    [
        ("tanh(acc)", False),
        ("acc * sigmoid(acc)", False),
        ("acc / row[j:j+BN]", False),
        ("acc * rsqrt(row[j:j+BN])", True),
        ("maximum(acc, 0)", True),
    ],
)
def test_a_costly_function_of_the_sums_rules_out_a_special_tile(value, is_taken):
    kernel = tb.compile(edited("= acc\n", f"= {value}\n").replace("InOut[f32", "InOut[f16")).k
    *inputs, c = tensors(17000, 256, 4096)
    text = str(kernel.explain_for(SIM, *inputs, np.empty(c.shape, "e"), 0, 128, 256, 64))
    assert ("retiled as 136 x 256 x 64" in text) == is_taken


@pytest.mark.parametrize(
    "m, n, tile", [(1808, 1680, "208 x 128"), (2624, 2816, "224 x 128"), (2192, 1080, "160 x 128")]
)
def test_a_tile_is_as_high_as_fills_the_rounds(m, n, tile):
    a, b, c = (np.empty(shape, np.float16) for shape in [(m, 1024), (1024, n), (m, n)])
    assert f"retiled as {tile} x 64" in str(tb.kernels.matmul.explain_for(SIM, a, b, c))


def test_a_special_tile_needs_room_for_the_epilogue():
    source = edited("= acc\n", "= max(acc[:, :, None] * f32(arange(64)), axis=2)\n")
    kernel = tb.compile(source.replace("InOut[f32", "InOut[f16")).k
    *inputs, c = tensors(4160, 4160, 4160)
    text = str(kernel.explain_for(SIM, *inputs, np.empty(c.shape, "e"), 0, 16, 16, 16))
    assert "retiled as 16 x 16 x 64" in text


def test_the_fastest_tile_is_left_without_a_word():
    assert "the tile" not in explained((4096, 4096, 4096), (128, 256, 64))


def test_the_report_is_about_the_authors_tile():
    report, _, schedule = explained((4064, 4096, 4096), (32, 32, 32)).partition("schedule for")
    assert "M % 32 == 0" in report and "lane" not in report
    assert "clips the edges" in schedule


def test_a_share_keeps_its_tiles():
    text = explained((4096, 4096, 4096), (32, 32, 32), share=tb.share(0, [1, 1]))
    assert "because the launch has a share or a region" in text


def test_a_tile_that_is_far_too_large_is_refused_at_any_size():
    with pytest.raises(tb.Error, match="bytes of shared memory"):
        explained((4096, 4096, 4096), (128, 256, 512))


def test_a_large_launch_is_retiled_with_no_setting():
    case = Case(epilogue="diagonal", tile=(16, 16, 16), sizes=(700, 650, 170))
    a, b, _, _, c, *_ = arguments = case.arguments()
    assert "retiled as 64 x 64 x 32" in observe(case.source(), arguments, "cpu").schedule
    rows, columns = np.indices(c.shape)
    np.testing.assert_array_equal(
        c, np.where(rows < columns, np.float32(a) @ np.float32(b), rows % 7)
    )
