"""Tensors from NumPy, PyTorch, CuPy and other DLPack producers are used where they lie."""

import ml_dtypes
import numpy as np
import pytest
import torch

import tilebound as tb

SOURCE = """
@kernel
def copy(x: In[Any, 2], y: Out[Any, 2]):
    require(y.shape == x.shape)
    for i, j in grid(x.shape[0], range(0, x.shape[1], 32)):
        y[i, j:j+32] = x[i, j:j+32]

@kernel
def twice(x: In[f32, 0], y: Out[f32, 0]):
    for _ in grid(1):
        y[()] = 2 * x[()]
"""
MATRIX = np.arange(6 * 40, dtype=np.float32).reshape(6, 40)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(scope="module")
def module():
    return tb.compile(SOURCE)


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=needs_cuda)])
def where(request):
    if request.param not in (request.config.getoption("--device") or [request.param]):
        pytest.skip("another device was chosen")
    return request.param


def reason(kernel, *args):
    with pytest.raises(tb.Error) as raised:
        kernel(*args)
    assert raised.value.code == "type"
    return str(raised.value)


class Producer:
    """Offers nothing but DLPack."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__(stream=stream)


@pytest.mark.parametrize(
    "dtype",
    [*"?bhilqBHILQefd", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2],
)
def test_numpy_dtypes(module, dtype):
    x, y = (MATRIX % 100).astype(dtype), np.zeros((6, 40))
    module.copy.on("debug")(x, y)
    assert (y == x.astype(np.float64)).all()


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a.T,
        lambda a: a[::-1, ::-3],
        lambda a: a[2:3, 1:],
        lambda a: a[:0],
        lambda a: np.broadcast_to(a[0], (3, 40)),
    ],
    ids=["transposed", "reversed", "one-row", "empty", "broadcast"],
)
def test_array_views(module, device, view):
    x = view(MATRIX.copy())
    y = np.zeros(x.shape, np.float32)[::-1]
    device.run(module.copy, x, y)
    assert (y == x).all()


def test_bf16_and_rank_zero_arrays(module, device):
    x, y, one = MATRIX.astype(ml_dtypes.bfloat16), np.zeros_like(MATRIX), np.zeros((), np.float32)
    device.run(module.copy, x, y)
    device.run(module.twice, np.array(21, np.float32), one)
    assert (y == MATRIX).all() and one == 42
    assert "`y`" in reason(module.twice, one, np.float32(0))


@pytest.mark.parametrize("wrap", [np.asarray, Producer])
def test_a_read_only_array_is_only_read(module, wrap):
    frozen, y = np.frombuffer(MATRIX.tobytes(), np.float32).reshape(6, 40), np.zeros_like(MATRIX)
    module.copy(wrap(frozen), wrap(y))
    assert (y == MATRIX).all()
    assert "read-only" in reason(module.copy, np.zeros_like(y), wrap(frozen))
    assert (frozen == MATRIX).all()


@pytest.mark.parametrize(
    "x, cause",
    [
        (MATRIX.astype(">f4"), "order"),
        (MATRIX.astype(np.complex64), "complex64"),
        (MATRIX.astype(object), "object"),
        (MATRIX.astype("datetime64[s]"), "datetime"),
        (np.zeros((6, 40), ml_dtypes.int4), "int4"),
        (MATRIX.astype(ml_dtypes.float8_e4m3fnuz), "fnuz"),
        (np.zeros((6, 40), "f4,u1")["f0"], "stride"),
        (np.zeros(961, np.uint8)[1:].view(np.float32).reshape(6, 40), "align"),
        (np.zeros((1,) * 9, np.float32), "rank"),
        (torch.zeros(6, 40, dtype=torch.complex64), "`x`"),
        (torch.ones(6, 40, dtype=torch.complex64).conj().imag, "resolve_neg"),
        (torch.zeros(6, 40).to_sparse(), "`x`"),
        (torch.zeros(6, 40, device="meta"), "`x`"),
        (Producer(MATRIX.astype(object)), "`x`"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_what_cannot_be_used_in_place_is_refused(module, x, cause):
    y = np.zeros_like(MATRIX)
    assert cause in reason(module.copy, x, y) and not y.any()


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.int64, torch.float16, torch.bfloat16, torch.float8_e4m3fn]
)
def test_torch_dtypes_and_views(module, where, dtype):
    x = torch.tensor(MATRIX, device=where).to(dtype)[1:, ::2].T
    y = torch.zeros(x.shape, device=where)
    module.copy(x, y)
    assert torch.equal(y, x.float())


def test_torch_parameters_and_rank_zero(module, where):
    x, y = torch.nn.Parameter(torch.tensor(21.0, device=where)), torch.zeros((), device=where)
    module.twice(x, y)
    assert y.item() == 42


@pytest.mark.parametrize("producer", [Producer, OldProducer])
def test_any_dlpack_producer_beside_another_framework(module, where, producer):
    x = torch.tensor(MATRIX, device=where)
    y = torch.zeros_like(x)
    module.copy(producer(x[:, 1:]), y[:, 1:])
    module.copy.record(x[:, :1], producer(y[:, :1]))()
    assert torch.equal(y, x)


@needs_cuda
def test_tensors_on_two_devices_are_refused(module):
    with pytest.raises(tb.Error, match="`y`"):
        module.copy(torch.zeros(2, 2, device="cuda"), torch.zeros(2, 2))


@needs_cuda
@pytest.mark.parametrize("recorded", [False, True])
def test_a_launch_goes_to_torchs_current_stream(module, recorded):
    """A graph holds only what was launched on the stream that captured it."""
    x, y = torch.ones(6, 40, device="cuda"), torch.zeros(6, 40, device="cuda")
    module.copy.prepare(x, y)
    launch = module.copy.record(x, y) if recorded else lambda: module.copy(x, y)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        launch()
    assert not y.any()
    x.fill_(5)
    graph.replay()
    assert (y == 5).all()


@needs_cuda
def test_a_launch_goes_to_cupys_current_stream(module):
    cupy = pytest.importorskip("cupy")
    x, y = cupy.ones((6, 40), "f"), cupy.zeros((6, 40), "f")
    module.copy.prepare(x, y)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        module.copy(x, y)
        graph = stream.end_capture()
        tb.synchronize()
        assert not y.any()
        graph.launch()
        assert (y == 1).all()
