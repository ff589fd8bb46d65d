"""Branches, loops and functions. Scalar code must do what Python does with the same text."""

import random
import textwrap

import numpy as np
import pytest
from language_cases import assert_close, assert_equal, compiled, normal, run_block

import tilebound as tb

FUNCTIONS = {
    "branches": """
        def f(n):
            if n % 3 == 0:
                a, b = n, 1
            elif 2 < n <= 7 or n == 11:
                a, b = -n, 2
            else:
                a = b = 5
            return a * 10 + b + (n and 100) + (n % 2 or 1000)
        """,
    "break_and_continue": """
        def f(n):
            total = 0
            for j in range(20, -3, -2):
                if j % 3 == 0:
                    continue
                total += j
                if j > 4:
                    if total > 4 * n:
                        break
                    step = 2
                else:
                    step = 3
                total += step
            return total
        """,
    "unrolled_exits": """
        def f(n):
            total = 0
            for j in unroll(6):
                if (n + j) % 3 == 0:
                    continue
                if j * 2 > n:
                    break
                if j == 4 and n == 13:
                    return -1
                total += j + 1
            return total
        """,
    "return_from_nested_loops": """
        def find(n):
            for a in range(2, n):
                b = 2
                while b <= a:
                    if a * b == n:
                        return a, b
                    b += 1
            return 0, 0

        def f(n):
            a, b = find(n)
            return a * 100 + b
        """,
    "endless_loop": """
        def f(n):
            while True:
                n += 3
                if n % 7 == 0:
                    return n
        """,
    "swapped_tuples": """
        def f(n):
            pair = (0, 1)
            last = -1
            for j in range(n):
                pair = pair[1], pair[0] + pair[1]
                last = j
            return pair[0] * 100 + last
        """,
    "closures_and_defaults": """
        SHIFT = 2

        def apply(g, value, times=SHIFT + 1):
            for _ in unroll(times):
                value = g(value)
            return value

        def f(n):
            def grow(v):
                return v * 2 + offset
            offset = n % 4
            return apply(grow, n) + apply(lambda v: max(v - 3, 1, n // 2), times=2, value=n)
        """,
}


def check_against_python(device, functions, loop):
    python = {"unroll": range}
    exec(functions, python)
    kernel = compiled(f"""{functions}
@kernel
def k(x: In[i64, 1], out: Out[i64, 2]):
    for i in {loop}(x.shape[0]):
        out[0, i] = f(i)
        out[1, i] = f(x[i])
""")
    out = np.zeros((2, 19), np.int64)
    device.run(kernel, np.arange(19), out)
    assert out.tolist() == [[python["f"](n) for n in range(19)]] * 2, functions


@pytest.mark.parametrize("loop", ["grid", "points"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_scalar_code_agrees_with_python(device, name, loop):
    check_against_python(device, textwrap.dedent(FUNCTIONS[name]), loop)


def test_a_carried_variable_keeps_its_dtype(device):
    body = """
        small, half = u8(250), f16(2048)
        for j in range(n):
            small += 4
            half += f32(1)
            out[j] = small
        out[3] = half
        """
    assert_equal(run_block(device, body, np.zeros(4), n=3), [254, 2, 6, 2048])


def test_a_carried_literal_takes_the_type_that_the_body_gives_it(device):
    body = """
        total, weight, rows = 0, 1.0, 0
        for r in range(x.shape[0]):
            total += weight * sum(x[r, 0:4])
            rows += x[r, 0:4]
            weight *= 0.1
        out[0] = total
        out[1:5] = rows
        """
    x = normal(3, 4, dtype=np.float64)
    want = [x.sum(1) @ [1, 0.1, 0.01], *x.sum(0)]
    assert_close(run_block(device, body, np.zeros(5), x=x), want, 1e-14)


def test_the_sides_of_an_if_meet_in_a_common_type(device):
    body = """
        if n > 0:
            t, s = h[0:4], h[0]
        else:
            t, s = f64(h[0]) / 3, 0.1
        out[0:4] = t
        out[4] = s
        """
    h = np.float16([1, 2, 3, 4])
    assert_equal(run_block(device, body, np.zeros(5), h=h, n=1), [1, 2, 3, 4, 1])
    assert_equal(run_block(device, body, np.zeros(5), h=h, n=0), [1 / 3] * 4 + [np.float16(0.1)])


def test_a_run_time_if_at_the_top_level(device):
    kernel = compiled("""
        @kernel
        def k(out: InOut[i32, 1], n: Index):
            if n < 0:
                return
            if n > 0:
                require(out.shape[0] % n == 0)
                count = out.shape[0] // n
                for i in grid(count):
                    out[i] += 10
            else:
                count = 1
            for i in grid(count):
                out[i] += 1
        """)
    for n, want in [(-1, [0, 0, 0, 0]), (0, [1, 0, 0, 0]), (2, [11, 11, 0, 0])]:
        out = np.zeros(4, np.int32)
        device.run(kernel, out, n)
        assert_equal(out, want)


def test_constants_of_every_kind(device):
    kernel = compiled("""
        @kernel
        def k(out: Out[f32, 1], T: Const = i8, scale: Const = 1.5, mode: Const = "up"):
            for i in grid(1):
                out[0] = T(scale) * (1 if mode == "up" else -1)
        """)
    out = np.zeros(1, np.float32)
    device.run(kernel, out)
    assert out == 1
    device.run(kernel, out, scale=2.5, T=tb.f16)
    assert out == 2.5


def test_print(device, capfd):
    run_block(device, 'print("x%d =", x[0], (n, 2), "end")', np.zeros(1), x=np.float32([1.5]), n=7)
    assert capfd.readouterr().out == "x%d = 1.5 (7, 2) end\n"


def random_statements(rng, depth, in_loop):
    """Lines of Python over a, b and n, with every kind of exit."""

    def value():
        x, y = rng.choices(["a", "b", "n", "1", "3"], k=2)
        return rng.choice([x, f"({x} + {y}) % 11", f"{x} * {y} % 7", f"{x} if a < n else {y}"])

    def condition():
        return rng.choice(["a % 2", "a < b or n == 3", "1 < b <= n", "not n % 3", "True", "0"])

    def body(is_loop):
        return ["    " + line for line in random_statements(rng, depth - 1, in_loop or is_loop)]

    lines = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.randrange(7 if depth else 2)
        if kind < 2:
            lines.append(rng.choice([f"a = {value()}", f"b += {value()}", "a, b = b, a"]))
        elif kind < 5:
            exits = ["return a - b"] + ["break", "continue"] * 2 * in_loop
            lines += [f"if {condition()}:", *body(False)]
            lines += ["    " + rng.choice(exits)] * rng.randrange(2)
            lines += ["else:", *body(False)] * rng.randrange(2)
        elif kind == 5:
            lines += [f"for _ in {rng.choice(['range(n % 4)', 'unroll(2)'])}:", *body(True)]
        else:
            lines += [
                f"c{depth} = 0",
                f"while c{depth} < b % 3:",
                f"    c{depth} += 1",
                *body(True),
            ]
    return lines


def test_generated_control_flow_agrees_with_python(device):
    rng = random.Random(0)
    for _ in range(8):
        lines = ["a, b = 2, n", *random_statements(rng, 3, False), "return a * 100 + b"]
        check_against_python(device, "\n    ".join(["def f(n):", *lines]), "grid")
