"""Shares of a grid, and tensors that hold only a region."""

import itertools
import re
from random import Random

import numpy as np
import pytest

import tilebound as tb

DEVICES = ["cpu", "debug", "sim:cuda", "sim:hip"]

SOURCE = """
@kernel
def blur(x: In[f32, 1], y: Out[f32, 1], B: Const = tune(8, 64)):
    for i in grid(range(0, y.shape[0], B)):
        y[i:i+B] = x[i-1:i+B-1] + x[i+2:i+B+2]

@kernel
def flat(x: In[f32, 2], y: Out[f32, 1]):
    v = x.reshape(x.shape[0] * x.shape[1])
    for i in grid(range(0, y.shape[0], 10)):
        y[i:i+10] = v[i:i+10]

@kernel
def pick(x: In[f32, 1], ids: In[i32, 1], y: Out[f32, 1]):
    for p in grid(ids.shape[0]):
        y[p] = x[ids[p]]

@kernel
def scatter(ids: In[i32, 1], y: Out[i32, 1]):
    require(distinct(ids))
    for p in grid(ids.shape[0]):
        y[ids[p]] = p

@kernel
def private_scratch(y: Out[i32, 1]):
    own = scratch((y.shape[0], 4), i32)
    for p in grid(y.shape[0]):
        own[p, 0:4] = full((4,), p, i32)
        y[p] = sum(own[p, 0:4])

@kernel
def count(x: In[f32, 1], y: InOut[f32, 1]):
    for i in grid(4):
        y.at[0:1].atomic_add(x[i:i+1])

@kernel
def twice(x: In[f32, 1], y: InOut[f32, 1]):
    for i in grid(4):
        y[i] = x[i]
    for i in grid(1):
        y[0] = y[3]

@kernel
def by_layout(x: In[f32, 1], y: Out[f32, 1]):
    B = 64 if const(x.strides[0] == 1) else 16
    for i in grid(range(0, y.shape[0], B)):
        y[i:i+B] = x[i:i+B]

@kernel
def nibbles(y: Out[u4, 1]):
    for i in points(y.shape[0]):
        y[i] = 1
"""


@pytest.fixture(scope="module")
def module():
    return tb.compile(SOURCE)


def vector(length, dtype="f32"):
    return tb.placeholder(dtype, (length,))


def held(array, box):
    return tb.region(array[box].copy(), array.shape, box)


def error_of(call, *args, **named):
    with pytest.raises(tb.Error) as raised:
        call(*args, **named)
    return raised.value


def run_in_shares(kernel, tensors, shares, **constants):
    """Each share gets copies of just its regions, and hands back the one that it writes."""
    for share in shares:
        regions = kernel.regions(*tensors, share=share, **constants).values()
        parts = [held(tensor, own.needs) for tensor, own in zip(tensors, regions, strict=True)]
        kernel(*parts, share=share, **constants)
        tb.synchronize()
        for tensor, own, part in zip(tensors, regions, parts, strict=True):
            if own.is_written:
                tensor[own.needs] = part.held


def test_weights_cut_the_grid_and_a_halo_widens_the_reads(module):
    found = [
        module.blur.regions(vector(100), vector(100), share=tb.share(k, [1, 0, 2.0, 1]))
        for k in range(4)
    ]
    assert [each["y"].writes[0] for each in found] == list(np.s_[0:24, 0:0, 24:80, 80:100])
    assert [each["x"].reads[0] for each in found] == list(np.s_[0:26, 0:0, 23:82, 79:100])
    assert [each["y"].is_written for each in found] == [True, False, True, True]
    assert not any(each["y"].is_read or each["x"].is_written for each in found)


def test_two_axes_can_be_cut():
    shapes = [(1024, 300), (300, 1000), (1024, 1000)]
    shares = tb.share(1, 4), tb.share(1, 2, axis=1)
    found = tb.kernels.matmul.regions(*(tb.placeholder("f16", s) for s in shapes), share=shares)
    assert found["a"].reads == np.s_[256:512, 0:300]
    assert found["b"].reads == np.s_[0:300, 512:1000]
    assert found["out"].writes == np.s_[256:512, 512:1000]


def test_an_index_that_is_data_needs_its_whole_axis_and_no_other():
    table, out = tb.placeholder("f32", (500, 4096)), tb.placeholder("f32", (8, 4096))
    shares = tb.share(1, 2), tb.share(1, 2, axis=1)
    found = tb.kernels.gather.regions(table, vector(8, "i32"), out, share=shares)
    assert found["table"].reads == np.s_[0:500, 2048:4096]
    assert found["ids"].reads == (np.s_[4:8],)


@pytest.mark.parametrize("seed", range(40))
def test_the_regions_of_affine_accesses_are_exact(seed):
    random = Random(seed)
    number = random.randint
    start, step = number(-5, 5), random.choice([1, 1, 3, 8, -2])
    blocks = range(start, start + step * number(1, 12), step)
    trips = random.choice(["range(3)", "range(0, i + 4, 4)", "range(i, min(i + 5, n), 2)"])
    guard = random.choice(["True", "i + k < n", "k >= 2", "i % 2 == 0"])
    first = f"{number(-3, 3)} * i + {number(-2, 2)} * k + {number(-4, 30)}"
    extent, pace, length, n = number(1, 9), number(1, 3), number(1, 60), number(0, 20)
    kernel = tb.compile(f"""
@kernel
def k(x: In[f32, 1], y: Out[f32, 1], n: Index):
    for i in grid({blocks}):
        for k in {trips}:
            if {guard}:
                y[i + 40] = sum(x[{first}:{first} + {extent * pace}:{pace}])
""").k
    cut = number(0, len(blocks))
    for index, own in enumerate([blocks[:cut], blocks[cut:]]):
        places = [
            eval(first, {"i": i, "k": k}) + lane * pace
            for i in own
            for k in eval(trips, {"i": i, "n": n})
            for lane in range(extent)
            if eval(guard, {"i": i, "k": k, "n": n})
        ]
        places = [place for place in places if 0 <= place < length]
        share = tb.share(index, [cut, len(blocks) - cut])
        reads = kernel.regions(vector(length), vector(200), n, share=share)["x"].reads
        assert reads == (slice(min(places), max(places) + 1) if places else slice(0, 0),)


@pytest.mark.parametrize("device", DEVICES)
def test_a_reshaped_view_needs_only_its_rows(module, device):
    x, y = np.arange(60, dtype=np.float32).reshape(15, 4), np.zeros(60, np.float32)
    assert module.flat.regions(x, y, share=tb.share(1, 6))["x"].reads == np.s_[2:5, 0:4]
    run_in_shares(module.flat.on(device), [x, y], [tb.share(k, 7) for k in range(7)])
    assert (y == x.ravel()).all()


@pytest.mark.parametrize("device", DEVICES)
def test_checked_contents_and_private_scratch_do_not_stop_shares(module, device):
    thirds = [tb.share(k, 3) for k in range(3)]
    ids, y = np.arange(9, dtype=np.int32)[::-1].copy(), np.zeros(9, np.int32)
    run_in_shares(module.scatter.on(device), [ids, y], thirds)
    assert (y == ids).all()
    run_in_shares(module.private_scratch.on(device), [y], thirds)
    assert (y == 4 * np.arange(9)).all()


@pytest.mark.parametrize(("k", "n", "is_repacked"), [(128, 256, False), (131, 259, True)])
def test_a_product_keeps_its_fast_paths(k, n, is_repacked):
    random = np.random.default_rng(0)
    a, b = (random.integers(-2, 3, shape).astype(np.float16) for shape in [(256, k), (k, n)])
    out = np.zeros((256, n), np.float32)
    matmul = tb.kernels.matmul.on("sim:cuda")
    tile = {"BM": 64, "BN": 128}
    shares = list(itertools.product(*([tb.share(k, 2, axis) for k in (0, 1)] for axis in (0, 1))))
    run_in_shares(matmul, [a, b, out], shares, **tile)
    assert (out == a.astype(np.float32) @ b.astype(np.float32)).all()

    whole = matmul.explain(a, b, out, **tile).to_dict()["schedule"]
    part = matmul.explain(a, b, out, share=tb.share(1, 2), **tile).to_dict()["schedule"]
    assert any("copied into aligned rows" in line for line in part) == is_repacked

    def common(lines):
        return [line for line in lines if not re.search("workspace|cluster|as written", line)]

    assert common(part) == common(whole)


def test_a_repacked_copy_is_no_larger_than_the_share():
    tensors = [
        tb.placeholder("f16", shape) for shape in [(64000, 1001), (1001, 1024), (64000, 1024)]
    ]
    plan = tb.kernels.matmul.explain_for("sim:cuda", *tensors, share=tb.share(7, 100))
    assert f"takes {640 * 1024 * 2} bytes of workspace" in str(plan)


def test_a_launch_that_could_leave_its_region_is_refused(module):
    x, y = np.ones(100, np.float32), np.zeros(100, np.float32)
    part = held(y, (np.s_[24:80],))
    share = tb.share(1, [1, 2, 1])
    for box in np.s_[24:82, 23:81, 0:0]:
        error = error_of(module.blur, held(x, (box,)), part, share=share)
        assert error.code == "contract" and "x[23:82]" in error.message
    assert "y[0:100]" in error_of(module.blur, x, part).message
    assert not part.held.any()


def test_a_region_needs_no_share(module):
    x, y = np.arange(1000, dtype=np.float32), np.zeros(4, np.float32)
    module.twice(held(x, (np.s_[0:4],)), y)
    assert y.tolist() == [3, 1, 2, 3]


def test_overlap_is_decided_on_the_memory_that_is_held(module):
    memory = np.ones(200, np.float32)
    share = tb.share(1, [1, 2, 1])
    x = tb.region(memory[:59], (100,), (23,))
    module.blur(x, tb.region(memory[59:115], (100,), (24,)), share=share)
    assert (memory[59:115] == 2).all()
    error = error_of(module.blur, x, tb.region(memory[58:114], (100,), (24,)), share=share)
    assert error.code == "overlap" and "(24,)" in error.message and "(81,)" in error.message

    ones = np.ones(2048, np.float32)
    first, second = (tb.region(ones, (4096,), (start,)) for start in (2048, 2047))
    tb.kernels.add(first, first, first, share=tb.share(1, 2))
    assert (ones == 2).all()
    assert error_of(tb.kernels.add, first, second, first, share=tb.share(2, 4)).code == "overlap"


@pytest.mark.parametrize("device", DEVICES)
def test_a_fault_names_the_block_and_the_index_of_the_whole(module, device):
    x, ids = np.zeros(50, np.float32), np.array([0] * 7 + [77, 0], np.int32)
    tensors = [x, ids, np.zeros(9, np.float32)]
    whole = error_of(run_in_shares, module.pick.on(device), tensors, [tb.share(0, 1)])
    part = error_of(run_in_shares, module.pick.on(device), tensors, [tb.share(2, 3)])
    assert part.code == "fault" and "p=7" in str(part) and "77" in str(part)
    assert str(part) == str(whole)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("count", "atomics"), ("twice", "several block loops"), ("by_layout", "a stride")],
)
def test_blocks_that_depend_on_each_other_are_refused(module, name, reason):
    x, y = np.ones(4, np.float32), np.zeros(4, np.float32)
    kernel = getattr(module, name)
    for call in (kernel, kernel.regions, kernel.record):
        error = error_of(call, x, y, share=tb.share(0, 2))
        assert error.code == "race" and reason in error.message and error.line > 0
    assert not y.any()


def test_points_that_share_bytes_are_refused(module):
    error = error_of(module.nibbles.regions, vector(9, "u4"), share=tb.share(0, 2))
    assert error.code == "race" and "bytes of `y`" in error.message


@pytest.mark.parametrize(
    ("share", "words"),
    [
        (lambda: tb.share(2, 2), "no share 2 of 2"),
        (lambda: tb.share(0, []), "no share 0 of 0"),
        (lambda: tb.share(-1, 2), "from 0"),
        (lambda: tb.share(0, [1, -1]), "weight of share 1"),
        (lambda: tb.share(0, [float("nan")]), "weight of share 0"),
        (lambda: tb.share(0, [0, 0]), "add up to 0"),
        (lambda: tb.share(0, 2, axis=1), "has rank 1"),
        (lambda: tb.share(0, 2, axis=99), "axis 99"),
        (lambda: (tb.share(0, 2), tb.share(0, 3)), "two shares"),
        (lambda: 3, "tb.share"),
    ],
)
def test_a_wrong_share_is_refused(module, share, words):
    error = error_of(lambda: module.blur.regions(vector(9), vector(9), share=share()))
    assert error.code == "type" and words in str(error)


@pytest.mark.parametrize(
    ("shape", "at"), [((9,), (-1,)), ((9,), (6,)), ((9, 1), (0, 0)), ((9,), ())]
)
def test_a_region_outside_its_tensor_is_refused(module, shape, at):
    four = np.zeros(4, np.float32)
    assert error_of(lambda: module.blur(tb.region(four, shape, at), four[:0])).code == "type"


def test_a_share_can_be_recorded_and_prepared_but_keeps_the_first_tile(module):
    x, y = np.ones(128, np.float32), np.zeros(128, np.float32)
    assert module.blur.prepare(x, y, share=tb.share(0, 16)).constants == {"B": 8}
    launch = module.blur.record(x, y, share=tb.share(1, 16))
    launch()
    assert np.flatnonzero(y).tolist() == list(range(8, 16))
    launch.set(share=tb.share(2, 16))
    launch()
    assert np.flatnonzero(y).tolist() == list(range(8, 24))


def test_a_share_of_a_vast_tensor_keeps_32_bit_offsets():
    ones = np.ones(1024, np.float32)
    part = tb.region(ones, (1 << 40,), ((1 << 40) - 1024,))
    last = tb.share((1 << 30) - 1, 1 << 30)
    for device in DEVICES:
        tb.kernels.add.on(device)(part, part, part, share=last)
    assert (ones == 2 ** len(DEVICES)).all()
    accesses = tb.kernels.add.explain(part, part, part, share=last).to_dict()["accesses"]
    assert {access["index_bits"] for access in accesses} == {32}
