"""Launches on side streams and in CUDA graphs."""

import pytest

import tilebound as tb

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")

SOURCE = """
@kernel
def shares(x: In[f32, 1], out: Out[f32, 1], B: Const = tune(64, 128)):
    total = scratch((1,), f32)
    for i in grid(range(0, x.shape[0], B)):
        total.at[0].atomic_add(sum(x[i:i+B]))
    for i in grid(range(0, x.shape[0], B)):
        out[i:i+B] = x[i:i+B] / total[0]

@kernel
def scatter(ids: In[i64, 1], out: Out[i64, 1]):
    require(distinct(ids))
    for i in grid(ids.shape[0]):
        out[ids[i]] = i
"""
MODULE = tb.compile(SOURCE)


def captured(launch, *args):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch(*args)
    return graph


def check_shares(run, x, out):
    for _ in range(3):
        x.uniform_()
        run()
        torch.testing.assert_close(out, x / x.sum())


@pytest.mark.parametrize("way", ["prepared", "recorded", "op", "unprepared", "prepared inside"])
def test_scratch_is_zero_again_at_each_replay(way):
    kernel = tb.compile(SOURCE + f"# {way}").shares
    x, out = torch.ones(2, 1000, device="cuda")
    if way in ("prepared", "op"):
        kernel.prepare(x, out)
    recording = kernel.record(x, out) if way == "recorded" else None
    launch = {
        "op": tb.torch_op(kernel),
        "recorded": lambda *_: recording(),
        "prepared inside": lambda *args: (kernel.prepare(*args), kernel(*args)),
    }.get(way, kernel)
    graph = captured(launch, x, out)
    assert (out == 1).all()
    check_shares(graph.replay, x, out)


def test_repacked_inputs_are_copied_again_at_each_replay():
    a, b = torch.zeros(2, 257, 257, dtype=torch.float16, device="cuda")
    out = torch.empty(257, 257, device="cuda")
    assert tb.kernels.matmul.prepare(a, b, out).workspace_bytes > 0
    graph = captured(tb.kernels.matmul, a, b, out)
    for _ in range(2):
        a.random_(4), b.random_(4)
        graph.replay()
        assert torch.equal(out.double(), a.double() @ b.double())


# The longer one is checked with a table in scratch.
@pytest.mark.parametrize("length", [100, 10_000])
def test_a_fault_surfaces_from_a_replay_and_the_graph_lives_on(length):
    ids, out = torch.zeros(2, length, dtype=torch.int64, device="cuda")
    MODULE.scatter.prepare(torch.arange(length, device="cuda"), out)
    graph = captured(MODULE.scatter, ids, out)
    for _ in range(2):
        ids.zero_()
        graph.replay()
        with pytest.raises(tb.Error, match="distinct"):
            tb.synchronize()
        ids.copy_(torch.randperm(length))
        graph.replay()
        tb.synchronize()
        assert torch.equal(out, ids.argsort())


def test_a_graph_outlives_its_kernel():
    x, out = torch.ones(2, 1000, device="cuda")
    graph = captured(lambda: tb.compile(SOURCE + "# dropped").shares(x, out))
    check_shares(graph.replay, x, out)


def test_a_refusal_under_capture_leaves_the_capture_whole():
    x, out = torch.ones(2, 1000, device="cuda")

    def launch():
        with pytest.raises(tb.Error, match="overlap"):
            MODULE.shares(x[:-1], x[1:])
        with pytest.raises(tb.Error, match="captured"):
            MODULE.shares.measure(x, out)
        MODULE.shares(x, out)

    check_shares(captured(launch).replay, x, out)


def test_an_op_follows_the_work_on_a_side_stream():
    x, out = torch.zeros(2, 1000, device="cuda")
    op = tb.torch_op(MODULE.shares)
    op(x, out)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        op(x.fill_(1), out)
        torch.testing.assert_close(out, x / 1000)


def test_inductors_own_graphs_forward_and_backward():
    from tilebound import nn

    op = tb.torch_op(MODULE.shares)

    def step(x, w):
        scale = torch.empty_like(w)
        op(w.detach(), scale)
        return (nn.rmsnorm(x, w) * scale).sum()

    graph = torch.compile(step, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        x = torch.randn(8, 1000, device="cuda", requires_grad=True)
        w = torch.rand(1000, device="cuda", requires_grad=True)
        found = torch.autograd.grad(graph(x, w), (x, w))
        torch.testing.assert_close(found, torch.autograd.grad(step(x, w), (x, w)))
        del found
