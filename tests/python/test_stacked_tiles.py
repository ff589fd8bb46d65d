"""Products of tiles whose rows are several axes, or lie some steps apart."""

import numpy as np
import pytest
from library_cases import wide

import tilebound as tb

DEVICES = ["sim:cuda", "sim:sm_80", "sim:hip", "cuda:0"]
FILL = 77
ENGINE = "filled by the copy engine"

MODULE = tb.compile("""
@kernel
def project(x: In[f16, 3], w: In[f16, 2], rest: In[Any, 3], y: Out[Any, 3], H: Const = 8,
            W: Const = 16, step: Const = 1, scale: Const = 1, F: Const = 128, halo: Index = 0):
    require(y.shape[2] == w.shape[1])
    for i, j, f in grid(range(0, y.shape[0], H), range(0, y.shape[1], W), range(0, w.shape[1], F)):
        acc = zeros((H * W, F), f32)
        top, left = i * step - halo, j * step - halo
        for c in range(0, x.shape[2], 32):
            patch = pad(x[top:top+H*step:step, left:left+W*step:step, c:c+32], 0)
            if scale != 1:
                patch = patch * scale
            acc += patch.reshape(H * W, 32) @ pad(w[c:c+32, f:f+F], 0)
        y[i:i+H, j:j+W, f:f+F] = acc.reshape(H, W, F) + rest[i:i+H, j:j+W, f:f+F]

@kernel
def correlate(x: In[f16, 3], z: In[f16, 3], c: Out[f32, 2], first: Index):
    require(z.shape == x.shape)
    for _ in grid(1):
        acc = zeros((64, 64), f32)
        for i in range(0, x.shape[0], 4):
            left = pad(x.at[:, first:][i:i+4, 0:8, 0:64], 0).reshape(32, 64)
            acc += left.T @ pad(z[i:i+4, first:first+8, 0:64], 0).reshape(32, 64)
        c[0:64, 0:64] = acc

@kernel
def thinned(a: In[f16, 2], b: In[f16, 2], c: Out[f16, 2], step: Const):
    M, N = c.shape
    for i, j in grid(range(0, M, 128), range(0, N, 128), threads=256):
        acc = zeros((128, 128), f32)
        for k in range(0, a.shape[1], 16):
            left = a[i*step:(i+128)*step:step, k:k+16]
            acc += pad(left, 0) @ pad(b[j*step:(j+128)*step:step, k:k+16], 0).T
        c[i:i+128, j:j+128] = acc
""")


def framed(*shape, dtype=np.float16, margin=16):
    """Small integers, whose products are exact, amid values that would show."""
    *leading, last = shape
    outer = np.full([n + 2 for n in leading] + [last // 16 * 16 + 3 * margin], FILL, dtype)
    view = outer[(*(slice(1, -1) for _ in leading), slice(margin, margin + last))]
    view[...] = np.random.default_rng(shape).integers(-3, 4, shape)
    return view


def check_projection(device, shape=(11, 21, 136), dtype=np.float16, margin=16, **named):
    step, halo = named.get("step", 1), named.get("halo", 0)
    rows, columns, filters = shape
    x, w = framed(rows * step - 3, columns * step - 2, 72), framed(72, filters)
    rest, y = (framed(*shape, dtype=dtype, margin=margin) for _ in range(2))
    padded = np.pad(wide(x), [(halo, 3), (halo, 2), (0, 0)])[::step, ::step][:rows, :columns]
    y[...] = FILL
    untouched = (y.base == FILL).sum() - y.size
    device.run(MODULE.project, x, w, rest, y, **named)
    np.testing.assert_array_equal(wide(y), named.get("scale", 1) * padded @ wide(w) + rest)
    assert (y.base == FILL).sum() - (y == FILL).sum() == untouched
    return str(MODULE.project.explain_for("cuda:sm_90a", x, w, rest, y, **named))


@pytest.mark.parametrize("height, width", [(8, 16), (64, 1), (1, 64), (32, 2)])
def test_a_patch_takes_the_paths_of_a_matrix(device, height, width):
    report = check_projection(device, H=height, W=width, halo=1)
    assert "left operand in its stage" in report
    assert report.count(ENGINE) == 2
    assert "handed to the storers" in report


@pytest.mark.parametrize("step, engines", [(2, 2), (3, 2), (8, 2), (9, 1)])
def test_a_patch_with_steps(device, step, engines):
    assert check_projection(device, (9, 18, 40), step=step, halo=2).count(ENGINE) == engines


def test_a_patch_that_the_threads_compute_with(device):
    assert "left operand in registers" in check_projection(device, scale=2)


@pytest.mark.parametrize("margin", [16, 5])
def test_a_residual_in_patches(device, margin):
    report = check_projection(device, (9, 17, 131), np.float32, margin, F=64)
    assert "fetched ahead by the storers" in report


def test_a_patch_whose_rows_are_no_power_of_two(device):
    check_projection(device, H=4, W=12, F=32)


@pytest.mark.parametrize("first", [0, 3])
def test_patches_as_both_operands_and_on_a_view(device, first):
    x, z, c = framed(10, 9, 50), framed(10, 9, 50)[::-1], np.zeros((50, 50), np.float32)
    device.run(MODULE.correlate, x, z, c, first)
    x, z = (wide(each[:, first : first + 8]) for each in (x, z))
    np.testing.assert_array_equal(c, np.einsum("hwm,hwn->mn", x, z))


@pytest.mark.parametrize("step", [2, 3])
def test_matrices_with_steps(device, step):
    a, b, c = framed(140 * step, 80), framed(200 * step - 1, 80), framed(140, 200)
    device.run(MODULE.thinned, a, b, c, step)
    np.testing.assert_array_equal(wide(c), wide(a[::step]) @ wide(b[::step]).T)
    report = str(MODULE.thinned.explain_for("cuda:sm_90a", a, b, c, step))
    assert (ENGINE in report) == (step == 2)
