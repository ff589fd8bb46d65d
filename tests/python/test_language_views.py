"""Subscripts, views, gathers, atomics and facts about contents."""

import numpy as np
import pytest
from language_cases import assert_close, assert_equal, compiled, normal, refusal, run_block


def counting(*shape):
    return np.arange(1, 1 + np.prod(shape), dtype=np.int32).reshape(shape)


def test_views_of_views_match_numpy_and_are_bounded_by_each_parent(device):
    x = counting(20)
    cases = {
        "x.at[lo:hi]": x[3:11],
        "x.at[lo:hi:3]": x[3:11:3],
        "x.at[hi:lo:-2]": x[11:3:-2],
        "x.at[::-1].at[lo:hi:2]": x[::-1][3:11:2],
        "x.at[lo:].at[:hi].at[::-3]": x[3:][:11][::-3],
        "x.at[hi:lo]": [],
        "x.at[lo:hi].at[6:10]": [*x[9:11], 0, 0],
        "x.at[15:lo + 20]": [*x[15:], 0, 0, 0],
        "x.at[lo:hi].at[lo - 5:2]": [0, 0, *x[3:5]],
    }
    body = "".join(
        f"out[{row}, 0] = {view}.shape[0]\nout[{row}, 1:13] = {view}[-2:10]\n"
        for row, view in enumerate(cases)
    )
    out = run_block(device, body, np.zeros((len(cases), 13), np.int32), x=x, lo=3, hi=11)
    for row, (view, want) in zip(out, cases.items(), strict=True):
        assert row.tolist() == [len(want), 0, 0, *want] + [0] * (10 - len(want)), view


def test_a_store_through_a_view_stays_inside_it(device):
    out = run_block(device, "out.at[1:3, 1::2].T[-1:7, 0:4] = 1", np.zeros((4, 6), np.int32))
    want = np.zeros((4, 6))
    want[1:3, 1::2] = 1
    assert_equal(out, want)


def test_permuted_views_and_new_axes(device):
    x = counting(2, 3, 4)
    body = "out[0:4, 0:1, 0:2] = x.permute(2, 0, 1)[0:4, None, 0:2, 1]"
    out = run_block(device, body, np.zeros((4, 1, 2), np.int32), x=x)
    assert_equal(out, x.transpose(2, 0, 1)[:, None, :, 1])


def test_a_tensor_of_rank_zero(device):
    assert run_block(device, "out[()] = x[...] + x.load()", np.zeros(()), x=np.array(2.5)) == 5


def test_a_whole_axis_needs_a_constant_length(device):
    for x in (counting(2, 5), counting(2, 0)):
        out = run_block(device, "out[0] = sum(x[1, :])", np.ones(1), top="const(x.shape[1])", x=x)
        assert out == x[1].sum()


@pytest.mark.parametrize(
    "view, x",
    [
        ("x.reshape(-1).reshape(6, 4)", counting(2, 3, 4)),
        ("x.reshape(x.shape[0] * x.shape[1], x.shape[2])", counting(2, 3, 9)[:, :, 1:5]),
        ("x.reshape((n, -1))", counting(48)[::-2]),
        ("x.at[1].reshape(n, 4)", counting(2, 2, 12)),
    ],
    ids=["dense", "padded-rows", "reversed", "one-plane"],
)
def test_reshaped_views(device, view, x):
    out = run_block(
        device, f"out[0:8, 0:8] = {view}[0:8, 0:8]", np.ones((7, 5), np.int32), x=x, n=6
    )
    assert_equal(out, np.pad(eval(view.replace(".at", ""), {"x": x, "n": 6}), ((0, 1), (0, 1))))


@pytest.mark.parametrize(
    "view, x, words",
    [
        ("x.reshape(-1)", counting(4, 6)[:, :5], "strides"),
        ("x.reshape(25)", counting(4, 6), "number of elements"),
        ("x.at[2:6].reshape(-1)", counting(4, 6), "inside its parent"),
    ],
)
def test_a_reshape_that_would_reach_other_elements_is_refused(device, view, x, words):
    assert words in refusal("contract", run_block, device, f"out[0] = {view}[0]", np.zeros(1), x=x)


def test_a_reshape_with_loaded_bounds_is_checked_on_the_device(device):
    def second_row(*ends):
        body = "out[0:2] = x.at[ends[0]:ends[1]].reshape(-1, 2)[1, 0:2]"
        return run_block(device, body, np.zeros(2), x=counting(8), ends=np.int64(ends))

    assert_equal(second_row(2, 8), [5, 6])
    refusal("fault", second_row, 2, 7)
    refusal("fault", second_row, 2, 10)


def test_index_tiles_broadcast_and_stand_where_the_first_stood(device):
    x, a, b = counting(3, 4, 5), np.int32([2, 0]), np.uint8([4, 1, 3])
    body = "out[0:2, 0:3, 0:4] = x[a[0:2][:, None], 0:4, b[0:3]]"
    out = run_block(device, body, np.zeros((2, 3, 4), np.int32), x=x, a=a, b=b)
    assert_equal(out, x[a[:, None], :, b])
    body = "out[0:3, 0:2] = x.at[0:3, a[0:2], 1].T.load().T"
    assert_equal(run_block(device, body, np.zeros((3, 2), np.int32), x=x, a=a), x[:, a, 1])


def test_a_loaded_index_outside_a_view_faults_and_a_slice_clips(device):
    def run(body, index):
        return run_block(device, body, np.zeros(2), x=counting(8), ids=np.int64([index]))

    assert_equal(run("out[0:2] = x[ids[0]:ids[0] + 2]", 7), [8, 0])
    assert_equal(run("out[0] = x.at[2:6:2][ids[0]]", 1), [5, 0])
    for index in (2, -1, -(2**63)):
        refusal("fault", run, "out[0] = x.at[2:6:2][ids[0]]", index)


def test_a_guarded_index_does_not_fault(device):
    body = """
        t = ids[0:4]
        out[0, 0:4] = x.at[t].load(where=(t >= 0) & (t < 3), other=-1)
        for j in range(4):
            out[1, j] = x[ids[j]] if 0 <= ids[j] < 3 else -1
            out[2, j] = ids[j] >= 0 and ids[j] < 3 and x[ids[j]] > 1
        out.at[3, 0:4].store(7, where=t > 0)
        """
    out = run_block(device, body, np.zeros((4, 4)), x=counting(3), ids=np.int32([2, -1, 9, 0]))
    assert_equal(out, [[3, -1, -1, 1], [3, -1, -1, 1], [1, 0, 0, 0], [7, 0, 7, 0]])


@pytest.mark.parametrize("dtype", [np.int32, np.uint64])
def test_atomics_return_the_old_values(device, dtype):
    calls = ["add(5)", "max(20)", "min(3)", "and(6)", "or(3)", "xor(5)", "exchange(1)"]
    calls += ["cas(12, 2)", "cas(11, 2)", "add(1, where=False)"]
    body = "".join(f"out[1, {k}] = out.at[0, {k}].atomic_{call}\n" for k, call in enumerate(calls))
    out = run_block(device, body, np.full((2, len(calls)), 12, dtype))
    assert_equal(out, [[17, 20, 3, 4, 15, 9, 1, 2, 12, 12], [12] * 9 + [0]])


def test_float_atomics_from_many_lanes(device):
    x, ids = normal(7), np.int32([0, 1, 0, 0, 1, 0, 1])
    body = "".join(
        f"out.at[{row}, ids[0:8]].atomic_{name}(x[0:8])\n"
        for row, name in enumerate(["add", "max", "min"])
    )
    out = run_block(device, body, np.zeros((3, 2), np.float32), x=x, ids=ids)
    assert_close(
        out, [[f(x[ids == k], initial=0) for k in (0, 1)] for f in (np.sum, np.max, np.min)]
    )


def state(device, fact, t):
    return run_block(device, "out[0] = 1", np.zeros(1), top=f"require({fact})", t=t)


@pytest.mark.parametrize("length", [0, 1, 257, 600])
def test_ascending_is_checked_at_every_position(device, length):
    t = np.arange(length, dtype=np.int32) // 2 - 9
    assert state(device, "ascending(t)", t) == 1
    for position in {1, 256, 257, length - 1} & set(range(1, length)):
        broken = t.copy()
        broken[position] = -77
        message = refusal("fault", state, device, "ascending(t)", broken)
        assert "ascending(t)" in message and str(position) in message and "-77" in message


@pytest.mark.parametrize("length", [3, 300, 4097])
def test_distinct_is_checked_for_short_and_long_tensors(device, length):
    t = np.random.default_rng(length).permutation(length) * 4096
    assert state(device, "distinct(t)", t) == 1
    for first, value, fact, holds in [
        (0, 31, "distinct(t)", False),
        (-2, 31, "distinct(t, below=32)", False),
        (0, 31, "distinct(t, below=31)", True),
        (0, -1, "distinct(t)", True),
    ]:
        repeated = t.copy()
        repeated[[first, -1]] = value
        if holds:
            assert state(device, fact, repeated) == 1
        else:
            assert "31" in refusal("fault", state, device, fact, repeated)


def test_only_the_debug_device_checks_an_assumed_fact(device):
    def run():
        return run_block(
            device, "out[0] = 1", np.zeros(1), "assume(distinct(t))", t=np.int32([1, 1])
        )

    if device.name == "debug":
        refusal("fault", run)
    else:
        assert run() == 1


def test_a_failed_check_shows_its_values_and_skips_later_block_loops(device):
    kernel = compiled("""
        @kernel
        def k(ids: In[i32, 1], out: Out[i32, 1], limit: Index):
            for i in grid(ids.shape[0]):
                check(0 <= ids[i] < limit)
            for i in grid(1):
                out[0] = 1
        """)
    out = np.zeros(1, np.int32)
    message = refusal("fault", device.run, kernel, np.int32([5, 741]), out, 600)
    assert "741" in message and "600" in message and out == 0
