"""Reads the CUDA C++ and the schedule report that kernels get. No GPU is needed."""

import re

import ml_dtypes
import numpy as np
import pytest

import tilebound as tb

bf16 = ml_dtypes.bfloat16


def aligned(*shape, dtype=np.float32):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 16, np.uint8)
    start = -memory.ctypes.data % 16
    return memory[start : start + size].view(dtype).reshape(shape)


def plan(kernel, *args, arch="sm_90", **named):
    try:
        return kernel.explain_for(f"cuda:{arch}", *args, **named)
    except tb.Error as error:
        if error.code == "target" and "NVRTC" in str(error):
            pytest.skip("NVRTC is not installed")
        raise


def body(kernel, *args, **named):
    return plan(kernel, *args, **named).emit("source").partition("__global__")[2]


def report(kernel, *args, **named):
    return "\n".join(plan(kernel, *args, **named).to_dict()["schedule"])


def accesses(code):
    return set(re.findall(r"\b(?:ld|st)\.global(?:\.nc)?\.(\S+)", code))


def test_a_proven_access_has_no_test():
    code = body(tb.kernels.add, aligned(4096), aligned(4096), aligned(4096))
    assert accesses(code) == {"v4.b32"}
    assert "@p" not in code and "if (" not in code and "claim" not in code


def test_a_checked_access_stays_wide():
    whole_vectors = body(tb.kernels.add, aligned(4100), aligned(4100), aligned(4100))
    assert accesses(whole_vectors) == {"v4.b32"} and "@p" in whole_vectors

    cut = [aligned(4099) for _ in range(3)]
    assert accesses(body(tb.kernels.add, *cut)) == {"v4.b32", "b32"}
    assert "a vector that crosses an edge moves lane by lane" in report(tb.kernels.add, *cut)


def test_odd_rows_are_rotated_beside_aligned_weights():
    args = aligned(4, 4093, dtype=bf16), aligned(4093, dtype=bf16), aligned(4, 4093, dtype=bf16)
    lines = [line for line in report(tb.kernels.rmsnorm, *args).splitlines() if "a thread" in line]
    assert len(lines) == 3 and all("16 bytes" in line and "rotated" in line for line in lines)


def test_the_report_says_why_an_access_is_narrow():
    text = report(tb.kernels.transpose, aligned(125, 123), aligned(123, 125))
    assert "only known to be aligned to 4 bytes" in text


def test_a_row_reduction_takes_one_barrier():
    code = body(tb.kernels.softmax, aligned(4, 4096, dtype=bf16), aligned(4, 4096, dtype=bf16))
    assert code.count("__syncthreads") == 2
    assert code.count("to_bf16_pair") == code.count("quick_exp") // 2


def test_packed_elements_move_sixteen_bytes_at_a_time():
    copy = tb.compile("""
@kernel
def copy(a: In[u4, 1], b: Out[u4, 1]):
    for i in grid(range(0, b.shape[0], 4096)):
        b[i:i+4096] = a[i:i+4096]
""").copy
    a, b = (tb.packed(aligned(4096, dtype=np.uint8), "u4", (8192,)) for _ in range(2))
    assert accesses(body(copy, a, b)) == {"v4.b32"}


TILE = """
@kernel
def k(x: In[f32, 2], y: Out[f32, 2], B: Const):
    for _ in grid(1):
        y[0:B, 0:B] = x[0:B, 0:B].T
"""


def test_shared_memory_is_refused_with_the_bytes_needed_and_available():
    with pytest.raises(tb.Error, match=r"262144 bytes .* 65536 are available") as error:
        plan(tb.compile(TILE).k, aligned(256, 256), aligned(256, 256), arch="sm_75", B=256)
    assert (error.value.code, error.value.line) == ("limit", 5)


def test_printed_text_stays_text():
    kernel = tb.compile(r"""
@kernel
def größe(x: In[i32, 1]):
    for i in grid(1):
        print('"); asm("trap;"); // %n \\', x[i])
""").größe
    explained = plan(kernel, aligned(1, dtype=np.int32))
    assert "%%n" in explained.emit("source")
    assert not re.search(r"^\s*trap;", explained.emit("asm"), re.MULTILINE)


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_89"])
def test_every_narrow_float_compiles_for_older_architectures(arch):
    kernel = tb.compile("""
@kernel
def k(x: In[f64, 1], y: InOut[f32, 1]):
    for _ in grid(1):
        v = x[0:256]
        total = f32(f16(v)) + f32(bf16(v)) + f32(f8e4m3(v)) + f32(f8e5m2(v)) + f32(f4e2m1(v))
        y.at[0:256].atomic_max(total + max(total))
""").k
    assert ".entry" in plan(kernel, aligned(256, dtype=np.float64), aligned(256), arch=arch).emit(
        "asm"
    )


def test_w4a16_decodes_pairs_in_teams_and_waits_before_any_access():
    codes = tb.packed(aligned(128 * 512, dtype=np.uint8), "u4", (128, 1024))
    a, scales, out = (aligned(*shape, dtype=bf16) for shape in [(16, 1024), (128, 8), (16, 128)])
    w4a16 = plan(tb.kernels.w4a16_matmul, a, codes, scales, out, arch="sm_90a")
    assert "4 teams" in str(w4a16) and "load codes: 1 stage, filled by the copy" in str(w4a16)
    code = w4a16.emit("source").partition("__global__")[2]
    # Four words of weights serve two products, and each word takes one multiply-add.
    assert code.count("fma_bf16_pairs") == 2 * code.count("mma.sync")
    computing, _, loading = code.partition("setmaxnreg.dec")
    assert computing.index("griddepcontrol.wait") < computing.index("ld.global")
    assert loading.index("griddepcontrol.wait") < loading.index("cp.async")
