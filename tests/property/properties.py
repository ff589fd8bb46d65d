"""What must hold of every case. Each check raises AssertionError, or says how the case ended."""

from dataclasses import replace

import numpy as np
from cases import Case, run

REFUSALS = ("type", "contract", "overlap", "race", "layout", "limit")


def assert_same_contents(got, want, who):
    for number, (ours, theirs) in enumerate(zip(got.contents, want.contents, strict=True)):
        if ours.dtype.kind not in "biu":
            ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
        wrong = np.flatnonzero((ours != theirs) & ((ours == ours) | (theirs == theirs)))
        assert wrong.size == 0, (
            f"{who} differs in {wrong.size} of {ours.size} elements of buffer {number}: "
            f"at {wrong[:6].tolist()} it has {ours[wrong[:6]].tolist()}, "
            f"not {theirs[wrong[:6]].tolist()}"
        )


def run_on_debug(case):
    outcome = run(case, "debug")
    assert outcome.code in ("ok", "fault", *REFUSALS), f"debug: {outcome.error}"
    assert not outcome.has_raced, f"accepted, but {outcome.error}"
    assert outcome.canaries_live, "debug wrote outside a buffer"
    return outcome


def check_agreement(case, devices):
    """Each device ends as `debug` does, with the same bytes, and touches nothing outside."""
    want = run_on_debug(case)
    for device in devices:
        got = run(case, device)
        assert got.canaries_live, f"{device} wrote outside a buffer"
        if got.code == "limit" and want.code in ("ok", "fault"):
            return f"past a limit of {device}"
        assert got.code == want.code, f"{device}: {got.error}\nbut debug: {want.error}"
        if want.code != "fault":
            assert_same_contents(got, want, device)
    return f"refused as {want.code}" if want.code in REFUSALS else want.code


def with_x_apart(case):
    x, *rest = case.arguments
    buffers = (*case.buffers, case.buffers[x.buffer])
    return Case(case.source, buffers, (replace(x, buffer=len(case.buffers)), *rest))


def check_soundness(case):
    """A launch that is accepted is clean under `debug`, and sharing a buffer changes no result."""
    got = run_on_debug(case)
    x, y = case.arguments[:2]
    if got.code == "ok" and x.buffer == y.buffer:
        want = run_on_debug(with_x_apart(case))
        assert want.code == "ok", f"accepted in one buffer, but in two {want.error}"
        assert_same_contents(got, replace(want, contents=want.contents[:-1]), "one buffer")
    if got.code == "race" or (got.code == "overlap" and x == y):
        return judge_refusal(case)
    return {"ok": "accepted", "fault": "faulted"}.get(got.code, "refused otherwise")


def judge_refusal(case):
    """`assume` lifts the refusal, so that `debug` shows whether it was needed. In place, the kernel
    reads `y` for `x`, and must then give what it gives with the two apart."""
    x, y = case.arguments[:2]
    source = case.source.replace("    require(", "    assume(disjoint(y))\n    require(", 1)
    assumed = replace(case, source=source)
    if x == y:
        assumed = with_x_apart(replace(case, source=source.replace(" x[", " y[")))
    got = run(assumed, "debug")
    assert got.code != "internal", str(got.error)
    if got.has_raced:
        return "racy and refused"
    if got.code != "ok":
        return "refused otherwise"
    if x == y:
        want = run(replace(assumed, source=source), "debug")
        if want.code != "ok" or not np.array_equal(got.contents[y.buffer], want.contents[y.buffer]):
            return "racy and refused"
    return "safe but refused"
