"""Which loops round a product are printed as PTX, and that their arithmetic holds."""

import itertools

import numpy as np
import pytest

import tilebound as tb

DEVICES = ["sim:cuda", "cuda:0"]
OPERATIONS = [
    *(f"p {operator} q" for operator in ["+", "-", "*", "&", "|", "^", "<<", ">>"]),
    *(f"where(p {operator} q, p, ~q)" for operator in ["<", "<=", "==", "!="]),
    "minimum(p, q)",
    "maximum(p, q)",
    "(p < q) ^ (q < 5) | (p == 1) & ~(q == 0)",
    "i32(p)",
    "u32(p)",
    "u64(p) // u64(q)",
    "u64(p) % u64(q)",
]
STORES = "\n".join(
    f"        out[n, {k}] = ({each}).astype(out.dtype)" for k, each in enumerate(OPERATIONS)
)
BESIDE_A_PRODUCT = tb.compile(f"""
@kernel
def k(a: In[f16, 2], c: Out[f32, 3], pairs: In[Int, 2], out: Out[Int, 2]):
    require(a.shape == (64, 16), c.shape == (pairs.shape[0], 64, 16))
    for n in grid(pairs.shape[0]):
        c[n, 0:64, 0:16] = a[0:64, 0:16] @ a[0:16, 0:16]
        p, q = pairs[n, 0], pairs[n, 1]
{STORES}
""").k


def arguments(dtype):
    rng = np.random.default_rng(0)
    edges = [0, 1, 3, 31, 32, 64, 2**24 + 1, 2**31, 2**32 + 1, 2**63, 2**64 - 1]
    spread = rng.integers(0, 2**64, (30, 2), np.uint64) >> rng.integers(0, 64, (30, 2), np.uint64)
    pairs = np.vstack([np.array(list(itertools.product(edges, edges)), np.uint64), spread])
    return (
        np.zeros((64, 16), np.float16),
        np.zeros((len(pairs), 64, 16), np.float32),
        pairs.astype(dtype),
        np.zeros((len(pairs), len(OPERATIONS)), dtype),
    )


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_integer_arithmetic_agrees_with_the_reference(device, dtype):
    expected, found = arguments(dtype), arguments(dtype)
    BESIDE_A_PRODUCT.on("debug")(*expected)
    device.run(BESIDE_A_PRODUCT, *found)
    np.testing.assert_array_equal(found[-1], expected[-1])


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_that_arithmetic_is_printed_as_ptx(dtype):
    explained = BESIDE_A_PRODUCT.explain_for("cuda:sm_90a", *arguments(dtype))
    assert "while (" not in explained.emit("source")
    assert "div.u64" not in explained.emit("asm")


def test_epilogues_and_older_targets_are_left_to_the_optimiser():
    def source(kernel, arch, *tensors):
        return kernel.explain_for(f"cuda:{arch}", *tensors).emit("source")

    a, b, out = np.zeros((3, 256, 256), np.float16)
    assert source(tb.kernels.matmul, "sm_90a", a, b, out).count("while (") == 0
    assert source(tb.kernels.matmul_bias, "sm_90a", a, b, a[0], out).count("while (") == 1
    assert "bra label" not in source(tb.kernels.matmul, "sm_80", a, b, out)
