"""Operations on tiles, and the rules for edges."""

import numpy as np
import pytest
from language_cases import assert_close, assert_equal, check_rows, normal, refusal, run_block


def test_reductions_leave_absent_lanes_out(device):
    a = np.float32([-3, -1.5, -2, -1.5, -4])
    cases = {
        "sum(a + 1)": (a + 1).sum(),
        "prod(a)": a.prod(),
        "max(a)": -1.5,
        "min(-a)": 1.5,
        "argmax(a)": 1,
        "argmin(-a)": 1,
        "all(a < 0)": 1,
        "any(a == 0)": 0,
        "sum(present(a))": 5,
        "reduce(lambda x, y: x if abs(x) < abs(y) else y, a, init=-inf)": -1.5,
        "sum(pad(a, 10))": a.sum() + 30,
        "present(a * 2)": np.arange(8) < 5,
        "a + 1": [*(a + 1), 1, 1, 1],
    }
    check_rows(device, cases, np.float32, a=a)


def test_a_reduction_of_no_lanes_gives_its_identity(device):
    cases = {"sum(a)": 0, "prod(a)": 1, "max(a)": -np.inf, "min(a)": np.inf, "argmax(a)": 0}
    cases |= {"all(a > 1)": 1, "any(a == 0)": 0, "max(i16(a))": -(2**15), "min(u8(a))": 255}
    cases["reduce(maximum, a, init=-5)"] = -5
    check_rows(device, cases, np.float32, a=np.zeros(0, np.float32))


@pytest.mark.parametrize("name", ["sum", "max", "argmin"])
def test_reductions_along_axes(device, name):
    x = normal(3, 5, 6)
    for axis in (0, 1, -1, None):
        want = getattr(np, name)(x, axis=axis, keepdims=True)
        body = f"out[0:4, 0:8, 0:6] = {name}(x[0:4, 0:8, 0:6], axis={axis}, keepdims=True)"
        assert_close(run_block(device, body, np.zeros(want.shape), x=x), want)


def test_a_sum_over_several_axes(device):
    x = normal(3, 5, 6)
    body = "out[0:8] = sum(x[0:4, 0:8, 0:8], axis=(0, 2))"
    assert_close(run_block(device, body, np.zeros(5), x=x), x.sum((0, 2)))


def test_scans_and_sorts_leave_absent_lanes_out(device):
    x = np.float32([[3, -1, 2, 2, 0.5], [-2, -6, -1, -4, -3]])
    body = """
        t = x[0:2, -2:6]
        out[0, 0:2, -2:6] = cumsum(t + 1, axis=1)
        out[1, 0:2, -2:6] = cumprod(t, axis=1)
        out[2, 0:2, -2:6] = cumsum(t, axis=0)
        out[3, 0:2, -2:6] = scan(lambda a, b: max(a, b), t, axis=1, init=-5)
        out[4, 0:2, -2:6] = sort(t)
        out[5, 0:2, 0:8] = sort(x[0:2, 0:8], descending=True)
        """
    out = run_block(device, body, np.zeros((6, 2, 5)), x=x)
    want = [(x + 1).cumsum(1), x.cumprod(1), x.cumsum(0), np.maximum.accumulate(x, 1)]
    assert_equal(out, [*want, np.sort(x), -np.sort(-x)])


def test_a_scan_keeps_the_order_of_its_operands(device):
    a = np.int32([0, 4, 0, 0, 7, 0, 2, 0])
    cases = {"scan(lambda x, y: y if y != 0 else x, a, init=0)": [0, 4, 4, 4, 7, 7, 2, 2]}
    check_rows(device, cases, np.int32, a=a)


def test_topk_takes_the_first_of_equal_values(device):
    x = np.float32([[-3, -1, -2, -1, -9], [5, 6, 7, 8, 9]])
    body = "out[0, 0:2, 0:3], out[1, 0:2, 0:3] = topk(x[0:2, 0:8], 3)"
    out = run_block(device, body, np.zeros((2, 2, 3)), x=x)
    assert_equal(out, [[[-1, -1, -2], [9, 8, 7]], [[1, 3, 2], [4, 3, 2]]])


def test_lanes_move_as_in_numpy(device):
    a = np.arange(12, dtype=np.int32)
    texts = ["{0}[::-1]", "{0}.reshape(3, 4).T.reshape(-1)", "{0}[5] + {0}", "{0}[None][0]"]
    texts += ["({0}[:3, None] * {0}[4:8]).reshape(12)", "{0}.reshape(6, 2)[..., ::-1].reshape(12)"]
    t = "pad(a, 0)"
    cases = {text.format(t): eval(text.format("a"), {"a": a}) for text in texts}
    turned = a.reshape(2, 3, 2).transpose(2, 0, 1)
    cases[f"{t}.reshape(2, 3, 2).permute(2, 0, 1).reshape(12)"] = turned.ravel()
    cases[f"concat({t}[1::2], full((2,), 9, i8), arange(3, 7))"] = [*a[1::2], 9, 9, 3, 4, 5, 6]
    check_rows(device, cases, np.int32, lanes=12, a=a)


def test_edges_follow_their_axes(device):
    x, ids = normal(3, 5) - 9, np.int32([2, 0])
    body = """
        t = x[0:4, 0:8]
        out[0] = max(t.T)
        out[1] = max(max(t, axis=0))
        out[2] = max(where(t > 0, 0.0, t)[:, None, :])
        out[3] = max(x[ids[0:4], 0:8])
        out[4] = max(t[1:, 2:])
        out[5] = max(concat(pad(t, -inf), pad(t, -inf), axis=1).reshape(64))
        """
    want = [x.max()] * 3 + [x[ids].max(), x[1:, 2:].max(), x.max()]
    assert_equal(run_block(device, body, np.zeros(6), x=x, ids=ids), want)


@pytest.mark.parametrize("value", ["x[0:4, 0:8].reshape(32)", "concat(x[0, 0:8], x[0, 0:8])"])
def test_merging_an_axis_with_an_edge_needs_pad(device, value):
    assert "pad" in refusal(
        "type", run_block, device, f"out[0] = sum({value})", np.zeros(1), x=normal(3, 5)
    )


def test_edges_that_meet_in_a_reduction_must_agree(device):
    def total(a, b):
        return run_block(device, "out[0] = sum(a[0:8] * b[0:8])", np.zeros(1), a=a, b=b)

    assert_close(total(normal(5), normal(5)), [normal(5) @ normal(5)])
    refusal("contract", total, normal(5), normal(6))
    refusal("contract", total, normal(9), normal(10))


def test_a_single_index_outside_makes_the_whole_tile_absent(device):
    body = "out[0] = max(x[r, 0:4] + 1)\nout[1] = x[r, 0] + 1"
    assert_equal(run_block(device, body, np.zeros(2), x=normal(2, 4), r=2), [-np.inf, 1])


def test_a_carried_tile_takes_the_edge_that_every_trip_has(device):
    body = """
        acc = zeros((8,), f32)
        for r in range(x.shape[0]):
            acc += x[r, 0:8]
        out[0] = max(acc - 1)
        out[1] = sum(present(acc))
        """
    x = -abs(normal(3, 5))
    assert_close(run_block(device, body, np.zeros(2), x=x), [x.sum(0).max() - 1, 5])
    assert_equal(run_block(device, body, np.zeros(2), x=x[:0]), [-1, 5])


def test_a_tile_that_leaves_an_if_keeps_the_edge_of_both_sides(device):
    body = """
        t = x[0:8]
        if n > 0:
            t = {}
        out[0] = max(t)
        """
    x = np.float32([-3, -2, -4])
    assert run_block(device, body.format("t * 2"), np.zeros(1), x=x, n=1) == -4
    assert "pad" in refusal("type", run_block, device, body.format("x[1:9]"), np.zeros(1), x=x, n=1)


def test_an_index_tile_along_several_axes_needs_pad(device):
    x = np.float32([1, 2, 3, 4, 5])
    body = "t = x[arange(4)[:, None] + arange(4)]\nout[0:4] = sum({}, axis=1)"
    assert "pad" in refusal("type", run_block, device, body.format("t"), np.zeros(4), x=x)
    assert_equal(run_block(device, body.format("pad(t, 0)"), np.zeros(4), x=x), [10, 14, 12, 9])


def test_a_scalar_from_outside_is_a_fault_once_it_reaches_a_position(device):
    x, ids = normal(4), np.int32([1])
    assert run_block(device, "out[0] = ids[n] + 5", np.zeros(1), ids=ids, n=1) == 5
    for body in ("out[0] = x[ids[n]]", "out[0] = sum(x.at[ids[n]:][0:4])"):
        refusal("fault", run_block, device, body, np.zeros(1), x=x, ids=ids, n=1)
