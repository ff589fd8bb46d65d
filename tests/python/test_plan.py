"""What the plan decides, as `explain` reports it."""

import textwrap

import numpy as np
import pytest

import tilebound as tb


def compiled(parameters, body, facts=""):
    stated = f"    require({facts})\n" if facts else ""
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return tb.compile(f"@kernel\ndef k({parameters}):\n    N = y.shape[0]\n{stated}{body}\n").k


def first_access(body, facts="", parameters="y: Out[f32, 1], n: Index"):
    return compiled(parameters, body, facts).explain().to_dict()["accesses"][0]


def sides(access):
    return " ".join(f"{axis['low']}/{axis['high']}" for axis in access["axes"])


CHECKED = [
    ("for i in grid(range(0, N, 64)): y[i:i+64] = 1.0", "proven/lane", "N % 64 == 0"),
    ("for p in grid(cdiv(N, 64)): y[p*64:(p+1)*64] = 1.0", "proven/lane", "N % 64 == 0"),
    ("for i in grid(range(3, N, 64)): y[i:i+64] = 1.0", "proven/lane", "(N - 3) % 64 == 0"),
    ("for i in grid(n): y[i] = 1.0", "proven/scalar", "N >= n"),
    ("for i in grid(range(0, n, 8)): y[i:i+8] = 1.0", "proven/lane", "n % 8 == 0, N >= n"),
    ("for _ in grid(1): y[0:100] = 1.0", "proven/lane", "N >= 100"),
    ("for _ in grid(1): y[99 - arange(100)] = 1.0", "proven/lane", "N >= 100"),
]


@pytest.mark.parametrize("body, left, fact", CHECKED)
def test_the_offered_fix_removes_the_check(body, left, fact):
    access = first_access(body)
    assert (sides(access), access["axes"][0]["fix"]) == (left, f"require({fact})")
    fixed = first_access(body, fact)
    assert sides(fixed) == "proven/proven"
    assert sorted(fixed["facts_used"]) == sorted(fact.split(", "))


def test_each_side_has_its_own_fix():
    (axis,) = first_access("for _ in grid(1): y[n:n+8] = 1.0")["axes"]
    assert (axis["low_fix"], axis["high_fix"]) == ("require(n >= 0)", "require(n + 7 < N)")


def test_a_fix_that_contradicts_the_facts_is_not_offered():
    assert first_access("for _ in grid(1): y[0:100] = 1.0", "N <= 50")["axes"][0]["fix"] is None


def test_a_limit_between_tiles_needs_one_test_for_the_tile():
    body = "for p in grid(n): y[p*64:p*64+64] = 1.0"
    assert sides(first_access(body, "N % 64 == 0")) == "proven/scalar"
    assert sides(first_access(body, "N % 32 == 0")) == "proven/lane"


def test_where_proves_a_store():
    body = "for i in grid(range(0, N, 8)): y.at[i:i+8].store(1.0, where=i + arange(8) < N)"
    assert sides(first_access(body)) == "proven/proven"


@pytest.mark.parametrize("reach, bits", [(2**31, 32), (2**31 + 1, 64)])
def test_the_index_width_turns_at_the_last_offset_that_fits(reach, bits):
    access = first_access("for i in grid(N): y[i] = 1.0", f"y.strides[0] == 1, N <= {reach}")
    assert access["index_bits"] == bits


@pytest.mark.parametrize("start, align", [("i", 16), ("i + 2", 8), ("i + 1", 4), ("i + n", 4)])
def test_alignment_follows_the_first_lane(start, align):
    body = f"for i in grid(range(0, N, 64)): y[{start}:{start}+64] = 1.0"
    access = first_access(body, "aligned(y, 16), y.strides[0] == 1")
    assert (access["align"], access["vector"], access["vector_axis"]) == (align, align // 4, 0)


def test_a_launch_observes_what_is_true_of_it_and_no_more():
    kernel = compiled("y: Out[f32, 1]", "for i in grid(range(0, N, 64)): y[i:i+64] = 1.0")
    buffer = np.zeros(512, np.float32)
    aligned = buffer[-buffer.ctypes.data % 16 // 4 :]

    def decided(view):
        (access,) = kernel.explain(view).to_dict()["accesses"]
        return access["form"], access["vector"]

    assert decided(aligned[:128]) == ("index32", 4)
    assert decided(aligned[:100]) == ("masked", 4)
    assert decided(aligned[2:130]) == ("index32", 2)
    assert decided(aligned[1:129]) == ("index32", 1)
    assert decided(aligned[:256:2]) == ("index32", 1)


def test_a_ragged_axis_leaves_the_other_one_proven():
    body = "for i, j in grid(range(0, N, 8), range(0, y.shape[1], 32)): y[i:i+8, j:j+32] = 1.0"
    kernel = compiled("y: Out[f32, 2]", body)
    for shape, left in [
        ((5, 64), "proven/lane proven/proven"),
        ((8, 60), "proven/proven proven/lane"),
    ]:
        assert sides(kernel.explain(np.zeros(shape, np.float32)).to_dict()["accesses"][0]) == left


def test_checks_are_listed_by_where_they_run():
    plan = compiled(
        "t: In[i32, 1], u: In[i32, 1], y: Out[f32, 1]",
        """
        assume(distinct(t))
        require(ascending(u))
        for b in grid(t.shape[0]):
            s = t[b]
            check(s >= 0)
            y[s] = f32(u[0])
        """,
        "N >= 1",
    ).explain()
    report = plan.to_dict()
    assert "N >= 1" in report["launch_checks"]
    assert report["assumed"] == ["distinct(t)"]
    assert any("ascending(u)" in text for text in report["device_checks"])
    assert any("s >= 0" in text for text in report["device_checks"])
    assert any("axis 0 of `y`" in text for text in report["device_checks"])
    assert "distinct(t)" in str(plan)
