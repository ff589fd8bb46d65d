"""Reads the code that `hip` makes for each generation of AMD's GPUs. No GPU is needed."""

import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from library_launches import bf16, launches, tensor

import tilebound as tb

ARCHS = ["gfx90a", "gfx942", "gfx950", "gfx1100"]


def plan(arch, kernel, *args, **named):
    return kernel.explain_for(f"hip:{arch}", *args, **named)


def instructions(*args, **named):
    """The assembly of the last block loop."""
    text = plan(*args, **named).emit("asm")
    return re.findall(r"^tb_\w+:.*?^\.Lfunc_end", text, re.MULTILINE | re.DOTALL)[-1]


def global_accesses(code):
    """The bytes of each. gfx1100 spells them another way."""
    sizes = {"dwordx4": 16, "b128": 16, "dword": 4, "b32": 4}
    return [sizes.get(name, name) for name in re.findall(r"global_(?:load|store)_(\w+)", code)]


def assert_no_spills(name, arch, arguments):
    schedule = plan(arch, getattr(tb.kernels, name), *arguments).to_dict()["schedule"]
    resources = [line for line in schedule if line.startswith(f"tb_{name}_")]
    assert resources and all(line.endswith("no spills") for line in resources), resources


def read_object(tool, *flags, kernel, arch, folder):
    """What one of LLVM's tools says of each cached code object that has this kernel."""
    texts = []
    for entry in Path(os.environ["TILEBOUND_CACHE_DIR"]).rglob("*.tbc"):
        data = entry.read_bytes()
        if f"tb_{kernel}_0.kd".encode() in data and f"amdhsa--{arch}".encode() in data:
            path = folder / "kernel.hsaco"
            path.write_bytes(data[data.index(b"\x7fELF") :])
            texts.append(subprocess.check_output([f"{tool}-22", *flags, path], text=True))
    assert texts
    return "\n".join(texts)


def test_every_library_kernel_has_a_launch():
    assert sorted(launches()) == dir(tb.kernels)


# Ragged sizes take the most registers, so each generation gets one of the two.
@pytest.mark.parametrize(
    ("arch", "short"), [("gfx90a", 3), ("gfx942", 0), ("gfx950", 0), ("gfx1100", 3)]
)
@pytest.mark.parametrize("name", launches())
def test_a_library_kernel_links_and_does_not_spill(name, arch, short, tmp_path):
    assert_no_spills(name, arch, launches(short=short)[name])
    code = read_object("llvm-objdump", "-d", kernel=name, arch=arch, folder=tmp_path)
    assert "s_endpgm" in code and not re.search(r"<unknown>|\.long", code)
    assert bool(re.search(r"v_mfma|v_wmma", code)) == bool(re.search("matmul|attention|conv", name))


@pytest.mark.parametrize("arch", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("name", launches())
def test_a_library_kernel_does_not_spill_in_ragged_f32(name, arch):
    assert_no_spills(name, arch, launches(np.float32, short=3)[name])


@pytest.mark.parametrize(
    ("name", "arch", "dtype", "sizes"),
    [
        # Scalar registers: tests that are hoisted from a loop, or kept for each row and column.
        ("layernorm_grad", "gfx90a", np.float32, {}),
        ("rmsnorm_grad", "gfx950", np.float32, {}),
        ("layernorm_grad", "gfx942", bf16, {"row": 16384}),
        ("paged_attention", "gfx942", np.float64, {}),
        ("paged_attention", "gfx1100", np.float64, {}),
        ("paged_attention", "gfx1100", np.float32, {"width": 125}),
        ("attention", "gfx942", ml_dtypes.float8_e5m2, {}),  # And each lane's test for NaN.
        # Vector registers: sums of integers sunk to their stores, and tiles that leave few over.
        ("prefix_sum", "gfx1100", np.int64, {}),
        ("packed_attention", "gfx942", np.float64, {"width": 256}),
        ("attention", "gfx1100", np.float64, {"width": 256}),
        ("layernorm_grad", "gfx1100", np.float64, {"row": 32}),
    ],
)
def test_a_library_kernel_that_is_short_of_registers_does_not_spill(name, arch, dtype, sizes):
    assert_no_spills(name, arch, launches(dtype, short=3, **sizes)[name])


def test_a_long_kernel_is_cut_into_short_functions_between_its_tiles():
    kernel = tb.compile("""
@kernel
def k(x: In[f32, 2], y: Out[f32, 2]):
    for _ in grid(1):
        for row in unroll(32):
            y[row, 0:512] = x[row, 0:512] * 2
""").k
    result = plan("gfx942", kernel, *[tensor(32, 509, dtype=np.float32) for _ in "xy"])
    branches = [text.count("br i1") for text in result.emit("source").split("\ndefine ")]
    assert sum(branches) > 800 and max(branches) < 300
    # A tile that crossed from one function to the next would be in memory.
    line = result.to_dict()["schedule"][-1]
    assert int(re.search(r"(\d+) bytes of scratch .* cut into functions", line)[1]) <= 32


def test_the_report_tells_of_spills():
    kernel = tb.compile("""
@kernel
def k(x: In[f32, 1], y: Out[f32, 1]):
    for _ in grid(1, threads=1024):
        v = x[0:262144]
        y[0:262144] = v - max(v)
""").k
    schedule = plan("gfx942", kernel, *[tensor(262144, dtype=np.float32) for _ in "xy"]).to_dict()[
        "schedule"
    ]
    assert re.search(
        r"128 vector .* [1-9]\d+ vector and \d+ scalar registers spilled", schedule[-1]
    )


@pytest.mark.parametrize(
    ("arch", "dtype", "instruction"),
    [
        ("gfx90a", np.float16, "v_mfma_f32_16x16x16f16"),
        ("gfx90a", np.int8, "v_mfma_i32_16x16x16i8"),
        ("gfx942", bf16, "v_mfma_f32_16x16x16_bf16"),
        ("gfx942", np.float64, "v_mfma_f64_16x16x4_f64"),
        (
            "gfx942",
            ml_dtypes.float8_e4m3fn,
            "v_mfma_f32_16x16x16_bf16",
        ),  # Its own fp8 is not OCP's.
        ("gfx950", bf16, "v_mfma_f32_16x16x32_bf16"),
        ("gfx950", ml_dtypes.float8_e4m3fn, "v_mfma_f32_16x16x32_fp8_fp8"),
        ("gfx1100", np.float16, "v_wmma_f32_16x16x16_f16"),
        ("gfx1100", np.uint8, "v_wmma_i32_16x16x16_iu8"),
    ],
)
def test_a_product_takes_the_matrix_instruction(arch, dtype, instruction):
    a, b = (tensor(256, 256, dtype=dtype) for _ in "ab")
    out = tensor(256, 256, dtype=np.int32 if a.dtype.kind in "iu" else np.float32)
    code = instructions(arch, tb.kernels.matmul, a, b, out, BM=64, BN=64)
    assert set(re.findall(r"v_(?:mfma|wmma)\w+|v_cvt\w*[fb][pf]8\w*", code)) == {instruction}


@pytest.mark.parametrize("arch", ARCHS)
def test_a_proven_access_has_no_compare_and_a_checked_one_stays_wide(arch):
    def add(length):
        return instructions(
            arch, tb.kernels.add, *[tensor(length, dtype=np.float32) for _ in "xyz"]
        )

    proven, whole_vectors, cut = add(4096), add(4100), add(4099)
    assert global_accesses(proven) == [16] * 6 and not re.search(r"_cmp|exec|s_cbranch", proven)
    assert global_accesses(whole_vectors) == [16] * 6 and "v_cmp" in whole_vectors
    assert global_accesses(cut).count(16) == 6 and set(global_accesses(cut)) == {16, 4}


def loop_round(code, pattern):
    """The text of all loops that hold the first match of `pattern`."""
    inside = re.search(pattern, code).start()
    labels = {m[1]: m.start() for m in re.finditer(r"^(\.LBB\w+):", code, re.MULTILINE)}
    jumps = [(labels[m[1]], m.end()) for m in re.finditer(r"branch\w* (\.LBB\w+)", code)]
    back = [(to, at) for to, at in jumps if to < inside < at]
    return code[min(to for to, _ in back) : max(at for _, at in back)]


@pytest.mark.parametrize("arch", ARCHS)
def test_a_ragged_rows_compare_sits_outside_the_k_loop(arch):
    def matmul(rows):
        return instructions(
            arch, tb.kernels.matmul, tensor(rows, 4096), tensor(4096, 512), tensor(rows, 512)
        )

    # A lane's test compares 32 bits. The loop's own counts 64.
    lane_test = r"v_cmpx?_\w+_[iu]32"
    assert not re.search(lane_test, matmul(512))
    code = matmul(509)
    loop = loop_round(code, "v_mfma|v_wmma")
    assert re.search(lane_test, code[: code.index(loop)]) and not re.search(lane_test, loop)
    assert "saveexec" in loop and set(global_accesses(loop)) == {16}


@pytest.mark.parametrize(
    ("arch", "version", "flags"),
    [
        ("gfx90a:xnack+", 5, "gfx90a, xnack+, sramecc"),
        ("gfx942:sramecc+:xnack-", 5, "gfx942, xnack-, sramecc+"),
        ("gfx1030", 5, "gfx1030"),
        ("gfx1201", 5, "gfx1201"),
        ("gfx11-generic", 6, "gfx11-generic"),
    ],
)
def test_a_code_object_names_its_target(arch, version, flags, tmp_path):
    plan(arch, tb.kernels.softmax, tensor(4, 4096), tensor(4, 4096))
    text = read_object(
        "llvm-readelf", "--file-header", "--dyn-syms", kernel="softmax", arch=arch, folder=tmp_path
    )
    assert "DYN (Shared object file)" in text and flags in text
    assert re.search(rf"ABI Version: +{version - 2}", text)
    assert not re.search(r"UND \w", text)


MATHS = """
@kernel
def größe(x: In[Float, 1], y: InOut[Float, 1], n: InOut[i64, 1]):
    for i in grid(1):
        v = x[0:64]
        total = exp(v) + exp2(v) + log(v) + log2(v) + log1p(v) + sin(v) + cos(v) + tanh(v) + erf(v)
        total += v**v + sqrt(v) + rsqrt(v) + floor(v) + f32(f8e4m3(v)) + f32(f8e5m2(v))
        y.at[0:64].atomic_add(total)
        y.at[64:128].atomic_max(total)
        n.at[0:64].atomic_xor(i64(total) // i64(v))
        print('") asm("s_trap 2") \\\\', v)
"""


@pytest.mark.parametrize("arch", [*ARCHS, "gfx1030", "gfx1200"])
def test_the_whole_language_needs_no_device_library(arch):
    dtype = np.float64 if arch in ("gfx942", "gfx1100") else np.float32
    arguments = tensor(64, dtype=dtype), tensor(128, dtype=dtype), tensor(64, dtype=np.int64)
    code = plan(arch, tb.compile(MATHS).größe, *arguments).emit("asm")
    assert "global_atomic_xor" in code and not re.search(r"^\s*s_trap|8_f32", code, re.MULTILINE)
    # The launch passes only what the kernel declares.
    assert set(re.findall(r"\.value_kind: +(\w+)", code)) == {"by_value"}
    assert ".uses_dynamic_stack: false" in code


def test_threads_compile_at_once_and_signals_are_left_alone():
    def caught():
        return re.search(r"SigCgt:\s*(\w+)", Path("/proc/self/status").read_text())[1]

    def registers(width):
        x, y, out = (tensor(8192, dtype=np.int16) for _ in "xyz")
        return plan("gfx950", tb.kernels.add, x, y, out, B=width).to_dict()["schedule"][-1]

    with ThreadPoolExecutor(8) as pool:
        assert all("no spills" in line for line in pool.map(registers, range(64, 1088, 64)))
    assert int(caught(), 16) >> (signal.SIGTERM - 1) & 1 == 0
