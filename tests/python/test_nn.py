"""`tilebound.nn` beside PyTorch's own functions."""

import pytest

import tilebound as tb

torch = pytest.importorskip("torch")
nn = pytest.importorskip("tilebound.nn")
F = torch.nn.functional

FUNCTIONS = {
    "layernorm": lambda x, w, b: F.layer_norm(x, w.shape, w, b),
    "rmsnorm": lambda x, w: F.rms_norm(x, w.shape, w, 1e-6),
    "cross_entropy": lambda x, t: F.cross_entropy(x.flatten(0, -2), t.flatten()),
}
each_function = pytest.mark.parametrize("name", FUNCTIONS)


@pytest.fixture(params=["cpu", "cuda"])
def where(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    torch.manual_seed(0)
    return request.param


def arguments(name, shape, dtype, where):
    def leaf(*shape):
        return torch.randn(shape, dtype=dtype, device=where, requires_grad=True)

    if name != "cross_entropy":
        return leaf(*shape), *(leaf(shape[-1]) for _ in range(1 + (name == "layernorm")))
    targets = torch.randint(shape[-1], shape[:-1], device=where)
    targets.view(-1)[:1] = -100
    return leaf(*shape), targets


def result_and_gradients(function, args):
    result = function(*args)
    weights = (torch.arange(result.numel(), device=result.device) % 7 - 2).view(result.shape)
    leaves = [value for value in args if value.requires_grad]
    return result, *torch.autograd.grad(result, leaves, weights.to(result.dtype))


@each_function
def test_gradcheck_and_opcheck(name, where):
    args = arguments(name, (2, 3, 5), torch.float64, where)
    assert torch.autograd.gradcheck(getattr(nn, name), args)
    eps = () if name == "cross_entropy" else (1e-3,)
    torch.library.opcheck(getattr(torch.ops.tilebound, name).default, (*args, *eps))


@each_function
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((3, 700, 37), torch.float32), ((70, 9001), torch.float32), ((130, 1000), torch.bfloat16)],
)
def test_against_pytorch_in_f64(name, shape, dtype, where):
    args = arguments(name, shape, dtype, where)
    wide = [t.detach().double().requires_grad_() if t.requires_grad else t for t in args]
    expected = result_and_gradients(FUNCTIONS[name], wide)
    for found, wanted in zip(result_and_gradients(getattr(nn, name), args), expected, strict=True):
        tolerance = wanted.abs().max().item() * (1e-5 if dtype == torch.float32 else 1e-2)
        assert found.dtype == dtype
        torch.testing.assert_close(found.double(), wanted, rtol=0, atol=tolerance)


@each_function
@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_the_transforms_of_torch_func(name, where):
    args = [t.detach() for t in arguments(name, (2, 3, 5), torch.float64, where)]
    axes = [0 if t.shape[:2] == (2, 3) else None for t in args]
    floats = tuple(k for k, t in enumerate(args) if t.is_floating_point())

    def transformed(function):
        gradients = torch.func.grad(lambda *args: function(*args).square().sum(), floats)
        for_each_sample = torch.vmap(gradients, tuple(axes))
        return gradients(*args), for_each_sample(*args), torch.func.jacrev(function)(*args)

    torch.testing.assert_close(transformed(getattr(nn, name)), transformed(FUNCTIONS[name]))


def test_no_rows_give_gradients_of_zero(where):
    args = arguments("layernorm", (0, 37), torch.float32, where)
    result, _, w_grad, b_grad = result_and_gradients(nn.layernorm, args)
    assert result.shape == (0, 37) and not w_grad.any() and not b_grad.any()


def test_a_compiled_step(where):
    def step(x, w, b, targets):
        return nn.cross_entropy(nn.rmsnorm(nn.layernorm(x, w, b), w), targets, "sum")

    args = (*arguments("layernorm", (4, 37), torch.float32, where), torch.arange(4, device=where))
    graph = torch.compile(
        step, fullgraph=True, backend="inductor" if where == "cuda" else "aot_eager"
    )
    torch.testing.assert_close(result_and_gradients(graph, args), result_and_gradients(step, args))


def test_refusals(where):
    x, w = arguments("rmsnorm", (2, 37), torch.float32, where)
    with pytest.raises(tb.Error, match="contract"):
        nn.rmsnorm(x, w[1:])
    with pytest.raises(tb.Error, match="differ in their rows"):
        nn.cross_entropy(x, torch.tensor([1], device=where))
    with pytest.raises(tb.Error, match="fault"):
        nn.cross_entropy(x, torch.tensor([1, 37], device=where))
        tb.synchronize()
    with pytest.raises(tb.Error, match="second derivative"):
        torch.autograd.grad(nn.rmsnorm(x, w).sum(), x, create_graph=True)[0].sum().backward()
    gradient = torch.func.grad(lambda x: nn.rmsnorm(x, w).sum())
    with pytest.raises(tb.Error, match="second derivative"):
        torch.func.grad(lambda x: gradient(x).sum())(x)
