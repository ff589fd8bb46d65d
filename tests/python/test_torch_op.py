"""`tb.torch_op`: eagerly, compiled and differentiated."""

import pytest

import tilebound as tb

torch = pytest.importorskip("torch")

SOURCE = """
@kernel
def axpy(x: In[Float, 1], y: InOut[Float, 1], n: Index, a: f64 = 2.0, B: Const = tune(8, 16)):
    require(n <= x.shape[0], x.shape == y.shape)
    for i in grid(range(0, n, B)):
        y.at[0:n][i:i+B] += a * x[i:i+B]

@kernel
def axpy_grad(y_grad: In[Float, 1], x_grad: Out[Float, 1], n: Index, a: f64):
    for i in grid(n):
        x_grad[i] = a * y_grad[i]

@kernel
def square(x: In[Float, 1], out: Out[Float, 1]):
    for i in grid(range(0, x.shape[0], 8)):
        out[i:i+8] = x[i:i+8] * x[i:i+8]

@kernel
def square_grad(x: In[Float, 1], out_grad: In[Float, 1], x_grad: Out[Float, 1]):
    for i in grid(range(0, x.shape[0], 8)):
        x_grad[i:i+8] = 2 * x[i:i+8] * out_grad[i:i+8]

@kernel
def fill(out: Out[f64, 1], self: u64, flag: bool, value: Const, T: Const = f64):
    for _ in grid(1):
        out[0] = self
        out[1] = flag
        out[2] = T(value / 4)

@kernel
def positive(x: In[f32, 1]):
    for i in grid(x.shape[0]):
        check(x[i] > 0)
"""
MODULE = tb.compile(SOURCE)
axpy, square = tb.torch_op(MODULE.axpy), tb.torch_op(MODULE.square)


@pytest.fixture(autouse=True, params=["cpu", "cuda"])
def where(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    torch.manual_seed(0)
    torch.compiler.reset()
    return request.param


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, fullgraph=True, backend=backend, **options)


def test_mutation_follows_the_signature(where):
    arguments = axpy._schema.arguments
    assert [a.name for a in arguments if a.alias_info and a.alias_info.is_write] == ["y"]
    x, y = torch.arange(4.0, device=where), torch.ones(4, device=where)
    axpy(x, y, 3)
    axpy(x, n=2, y=y, B=16, a=10)
    assert y.tolist() == [1, 13, 5, 1] and (x._version, y._version) == (0, 2)
    torch.library.opcheck(axpy, (x, y, 3), {"B": 8})


def test_each_kind_of_scalar(where):
    out = torch.zeros(3, dtype=torch.float64, device=where)
    tb.torch_op(MODULE.fill)(out, 2**63, True, 6.0)
    assert out.tolist() == [2**63, 1, 1.5]
    tb.torch_op(MODULE.fill)(out, 1, False, 6, T=torch.int32)
    assert out.tolist() == [1, 0, 1]
    tb.torch_op(MODULE.fill, constants={"value": 10, "T": tb.i32})(out, 3, True)
    assert out.tolist() == [3, 1, 2]


def test_kernels_of_one_name_do_not_clash(where):
    other = tb.compile(SOURCE.replace("x[i:i+8] * x[i:i+8]", "-x[i:i+8]")).square
    assert tb.torch_op(tb.compile(SOURCE).square) is square
    x = torch.full((2,), 3.0, device=where)
    for op, value in [(square, 9), (tb.torch_op(other), -3)]:
        out = torch.empty_like(x)
        op(x, out)
        assert out.tolist() == [value] * 2


def test_one_compiled_graph_serves_every_size(where):
    def function(x):
        y = torch.empty_like(x)
        square(x, y)
        axpy(x, y, x.shape[0] - 1, a=3.0)
        return y

    # On a CPU, Inductor spends most of a minute trying out the C++ compiler.
    graph = compiled(function, "inductor" if where == "cuda" else "aot_eager", dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for n in (5, 9, 100):
            x = torch.randn(n, device=where)
            torch.testing.assert_close(graph(x), function(x))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_compiled_graph_decides_overlap_for_the_sizes_of_each_call(where, mode):
    def function(x):
        t = x + 0
        square(t[:-6], t[6:])
        square(t, t)
        return t

    graph = compiled(function, "inductor" if where == "cuda" else "aot_eager", dynamic=True)
    with mode():
        x = torch.randn(11, device=where)
        torch.testing.assert_close(graph(x), function(x))
        with pytest.raises(tb.Error, match="overlap"):
            graph(torch.randn(13, device=where))


@pytest.mark.skipif(torch.__version__ < "2.16", reason="PyTorch 2.11 cannot trace it")
def test_a_compiled_function_may_make_the_op(where):
    def function(kernel, x):
        y = torch.ones_like(x)
        tb.torch_op(kernel)(x, y)
        tb.torch_op(MODULE.axpy, constants={"B": 16})(x, y, 2)
        return y

    negate = tb.compile(SOURCE.replace("x[i:i+8] * x[i:i+8]", "-x[i:i+8]")).square
    graph, x = compiled(function), torch.full((2,), 3.0, device=where)
    assert [graph(kernel, x).tolist() for kernel in (MODULE.square, negate)] == [[15, 15], [3, 3]]


def test_a_fault_surfaces_even_from_an_op_with_no_output(where):
    positive = tb.torch_op(MODULE.positive)
    for function in (positive, compiled(lambda x: (positive(x), x + 1))):
        with pytest.raises(tb.Error, match="fault"):
            function(torch.zeros(2, device=where))
            assert where == "cuda"
            tb.synchronize()


def test_a_backward_kernel(where):
    op = tb.torch_op(MODULE.square, MODULE.square_grad)

    def apart(x):
        out = torch.zeros(2, 5, dtype=x.dtype, device=where)
        op(x, out[1])
        return out

    def in_place(x):
        t = x * 3
        op(t, t)
        return t

    x = torch.randn(5, dtype=torch.float64, device=where, requires_grad=True)
    for function in (apart, in_place):
        assert torch.autograd.gradcheck(function, x)
    (gradient,) = torch.autograd.grad(compiled(lambda x: apart(x).sum() + in_place(x).sum())(x), x)
    torch.testing.assert_close(gradient, 20 * x)
    torch.library.opcheck(op, (x, torch.zeros_like(x)))


def test_a_backward_for_an_inout_gets_the_forwards_defaults(where):
    def by_function(y_grad, x_grad, n, a):
        x_grad[:n] = a * y_grad[:n]

    x, y = torch.randn(2, 5, dtype=torch.float64, device=where, requires_grad=True)
    for backward in (MODULE.axpy_grad, by_function):
        op = tb.torch_op(MODULE.axpy, backward)
        assert torch.autograd.gradcheck(lambda x, y, op=op: (op(x, t := y + 0, 3), t)[1], (x, y))


def test_a_gradient_is_never_lost_silently(where):
    x = torch.ones(3, device=where, requires_grad=True)
    with pytest.raises(tb.Error, match="no backward"):
        square(x.detach(), x * 2)
    with pytest.raises(tb.Error, match="no `x_grad`"):
        tb.torch_op(MODULE.square, lambda out_grad: None)(x, torch.empty_like(x))
    with pytest.raises(tb.Error, match="`y_grad` is nothing"):
        tb.torch_op(MODULE.square, MODULE.axpy_grad)
    with pytest.raises(tb.Error, match="writes `out`"):
        tb.torch_op(MODULE.square, MODULE.square)
    saved = torch.ones(3, device=where)
    product = (x * saved).sum()
    square(saved, saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_vmap_is_a_batched_launch(where):
    x, y = torch.randn(4, device=where), torch.zeros(4, 3, device=where)
    torch.vmap(lambda y: (axpy(x, y, 4), y)[1], in_dims=1)(y)
    torch.testing.assert_close(y, 2 * x[:, None].expand(4, 3))


def test_four_bit_tensors(where):
    op = tb.torch_op(tb.kernels.dequantize, packed={"codes": tb.u4})
    codes = torch.tensor([[0, 0x21, 0x43], [0, 0xA9, 0xCB]], dtype=torch.uint8, device=where)

    def function(codes):
        out = torch.zeros(4, 2, device=where)
        op(codes[:, 1:], torch.ones(2, 1, device=where), out.T)
        return out.T

    for each in (function, compiled(function)):
        assert each(codes).tolist() == [[-7, -6, -5, -4], [1, 2, 3, 4]]
    with pytest.raises(tb.Error, match="contiguous"):
        function(codes.repeat(1, 2)[:, ::2])
