"""`debug` checks what the source assumes."""

import numpy as np
import pytest

import tilebound as tb

FILL = """
@kernel
def k(y: Out[Any, 1], STEP: Const):
    assume(disjoint(y))
    for i in grid(range(0, y.shape[0], STEP)):
        y[i:i+3] = 1
"""


def fault_of(source, *arguments):
    with pytest.raises(tb.Error) as raised:
        tb.compile(source).k.on("debug")(*arguments)
        tb.synchronize()
    assert raised.value.code == "fault", raised.value
    return str(raised.value)


def test_blocks_that_meet_are_named():
    message = fault_of(FILL, np.zeros(9, np.int32), 2)
    assert "block i=0 writes y[2] on line 6, and block i=2 writes it on line 6" in message


def test_blocks_meet_in_a_byte_of_packed_elements():
    assert "the byte that holds y[3]" in fault_of(FILL, tb.packed(np.zeros(3, "u1"), "u4", (6,)), 3)


@pytest.mark.parametrize("fact", ["ascending", "distinct"])
def test_a_false_assumption_about_contents_is_a_fault(fact):
    source = f"""
@kernel
def k(ids: In[i32, 1], y: Out[i32, 1]):
    assume({fact}(ids))
    for i in grid(y.shape[0]):
        y[i] = ids[i]
"""
    assert fact in fault_of(source, np.int32([2, 1, 2]), np.zeros(3, np.int32))
