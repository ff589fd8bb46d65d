"""`tb.jax_call`, on each platform that JAX has here."""

import concurrent.futures
import inspect

import numpy as np
import pytest

import tilebound as tb

jax = pytest.importorskip("jax")
jnp = jax.numpy

MODULE = tb.compile("""
@kernel
def axpy(x: In[Float, 1], y: InOut[Float, 1], a: f32 = 2.0, B: Const = 8):
    require(x.shape == y.shape)
    for i in grid(range(0, x.shape[0], B)):
        y[i:i+B] += a * x[i:i+B]

@kernel
def head(x: In[Any, 1], out: Out[Any, 1], n: Index):
    require(0 <= n <= x.shape[0])
    for i in points(n):
        out[i] = x[i]

@kernel
def split(low: Out[f32, 1], x: In[f32, 1], high: Out[f32, 1], T: Const = f32):
    for i in grid(low.shape[0]):
        low[i] = T(x[i])
        high[i] = x[low.shape[0] + i]

@kernel
def count(ids: In[i32, 1], counts: InOut[i32, 1]):
    for i in grid(ids.shape[0]):
        counts.at[ids[i]].atomic_add(1)

@kernel
def shift(x: In[f32, 1], y: InOut[f32, 1]):
    for i in grid(y.shape[0]):
        y[i] += x[i + 1]

@kernel
def positive(x: In[f32, 1]):
    for i in grid(x.shape[0]):
        check(x[i] > 0)

@kernel
def aligned_copy(x: In[f32, 1], out: Out[f32, 1]):
    require(aligned(x, 16))
    for i in grid(x.shape[0]):
        out[i] = x[i]
""")
FAILURE = (jax.errors.JaxRuntimeError, ValueError)


@pytest.fixture(autouse=True, params=["cpu", "cuda"])
def platform(request):
    try:
        (first, *_) = jax.devices(request.param)
    except RuntimeError:
        pytest.skip("JAX has no CUDA device")
    with jax.default_device(first):
        yield request.param


def numbers(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape, np.float32)


def like(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def launches_in(function, *args):
    text = jax.jit(function).lower(*args).as_text()
    assert "while" not in text
    return text.count("@tilebound_launch")


def test_eagerly_and_among_other_operations():
    x = numbers(5, 37)
    softmax = tb.jax_call(tb.kernels.softmax, x)
    np.testing.assert_allclose(softmax(x), jax.nn.softmax(x), rtol=1e-5)
    result = jax.jit(lambda t: softmax(2 * t.T).T + 1)(x.T)
    np.testing.assert_allclose(result, jax.nn.softmax(2 * x).T + 1, rtol=1e-5)


def test_a_direct_launch_does_not_write_to_an_array():
    x, y = numbers(8), jnp.zeros(8)
    with pytest.raises(tb.Error, match="read-only"):
        MODULE.axpy(x, y)
    assert not y.any()


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "bfloat16", "float8_e4m3fn", "int4"])
def test_elements_that_are_not_stored_are_zero(dtype):
    x = np.arange(1, 8).astype(dtype)
    head = tb.jax_call(MODULE.head, x)
    # Each result's memory is free again for the next.
    assert head(x, 7).tolist() == x.tolist()
    assert head(x, 3).tolist() == [*x[:3].tolist(), 0, 0, 0, 0]


def test_an_inout_is_returned_and_the_argument_is_kept():
    x, y = jnp.arange(20.0), jnp.ones(20)
    axpy = tb.jax_call(MODULE.axpy)
    np.testing.assert_array_equal(axpy(x, y), 1 + 2 * x)
    np.testing.assert_array_equal(axpy(x, y=y, a=-1, B=16), 1 - x)
    assert (y == 1).all()
    counts = tb.jax_call(MODULE.count, like(3, dtype=np.int32))(jnp.array([2, 0, 2]))
    assert counts.tolist() == [1, 0, 2]


def test_one_array_as_an_input_and_an_inout_is_two_values():
    shift = tb.jax_call(MODULE.shift)
    assert jax.jit(lambda t: shift(t + 1, t + 1))(jnp.arange(3.0)).tolist() == [3, 5, 3]


def test_several_outputs_and_a_dtype_constant():
    split = tb.jax_call(MODULE.split, (like(2), like(2)))
    low, high = split(jnp.array([0.5, 1.5, 2.5, 3.5]), T=jnp.int32)
    assert (low.tolist(), high.tolist()) == ([0, 1], [2.5, 3.5])


def test_subnormal_numbers_are_kept():
    x = np.full(4, 1e-40, np.float32)
    np.testing.assert_array_equal(np.asarray(tb.jax_call(tb.kernels.add, x)(x, x)), x + x)


def test_traced_scalars_are_checked_in_the_handler():
    x = jnp.arange(1.0, 5)
    head = jax.jit(tb.jax_call(MODULE.head, x))
    assert head(x, 2).tolist() == [1, 2, 0, 0]
    with pytest.raises(FAILURE, match=r"error\[contract\](.|\n)*n = 5"):
        head(x, 5).block_until_ready()
    assert jax.jit(tb.jax_call(MODULE.axpy))(x, x, jnp.bfloat16(0.5)).tolist() == [1.5, 3, 4.5, 6]
    with pytest.raises(tb.Error, match="static_argnames"):
        jax.jit(tb.jax_call(MODULE.axpy))(x, x, B=8)


def test_known_sizes_are_checked_when_traced_and_after_batching():
    with pytest.raises(tb.Error, match=r"x.shape == y.shape"):
        jax.eval_shape(tb.jax_call(MODULE.axpy), like(4), like(5))
    copy = tb.jax_call(MODULE.aligned_copy, like(5))
    jax.eval_shape(copy, like(5))
    with pytest.raises(tb.Error, match="aligned"):
        jax.eval_shape(jax.vmap(copy), like(2, 5))


@pytest.mark.parametrize(
    "call",
    [
        lambda: tb.jax_call(MODULE.split, like(2)),
        lambda: tb.jax_call(MODULE.head, (4,)),
        lambda: tb.jax_call(print, like(2)),
        lambda: tb.jax_call(MODULE.head, like(2))(numbers(2), numbers(2), 1),
        lambda: tb.jax_call(MODULE.head, like(2))(numbers(2), numbers(2)),
        lambda: tb.jax_call(MODULE.head, like(2))(numbers(2)),
        lambda: tb.jax_call(MODULE.head, like(2))(n=1),
        lambda: tb.jax_call(MODULE.head, like(2))(numbers(2), 1.5),
        lambda: tb.jax_call(MODULE.head, like(2))(numbers(2, 2), 1),
        lambda: tb.jax_call(MODULE.head, like(2))(numbers(2).astype(np.complex64), 1),
    ],
)
def test_wrong_calls(call):
    with pytest.raises(tb.Error) as raised:
        call()
    assert raised.value.code == "type"


def test_a_fault_fails_its_own_program_and_no_other():
    count = jax.jit(tb.jax_call(MODULE.count, like(3, dtype=np.int32)))

    def outcome(ids):
        try:
            return count(ids).tolist()
        except FAILURE as error:
            return "error[fault]" in str(error)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        inputs = [
            jax.device_put(jnp.array([0, k % 2 * 3]), jnp.zeros(()).device) for k in range(40)
        ]
        assert list(pool.map(outcome, inputs)) == [[2, 0, 0], True] * 20
    tb.synchronize()


def test_a_kernel_with_no_output_still_runs():
    def checked(x):
        tb.jax_call(MODULE.positive)(x)
        return x + 1

    with pytest.raises(FAILURE, match=r"error\[fault\]"):
        jax.jit(checked)(-jnp.ones(2)).block_until_ready()
    assert jax.jit(checked)(jnp.ones(2)).tolist() == [2, 2]


def test_a_fault_points_into_this_file():
    @tb.kernel
    def k(x: tb.In[tb.f32, 1], out: tb.Out[tb.f32, 1]):
        for i in tb.grid(1):
            tb.check(x[i] > 0)

    line = inspect.currentframe().f_lineno - 2
    with pytest.raises(FAILURE, match=f"{__file__}:{line}:22"):
        tb.jax_call(k, like(1))(jnp.zeros(1)).block_until_ready()


def test_vmap_is_one_launch_whichever_operands_it_maps():
    x, w = numbers(4, 2, 3, 9), numbers(2, 9)
    rmsnorm = tb.jax_call(tb.kernels.rmsnorm, like(3, 9))

    def reference(x, w):
        return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w

    for transform, args in [
        (lambda f: jax.vmap(f, (1, None), 2), (x[:, :, 0][:3], w[0])),
        (lambda f: jax.vmap(f, (None, 0)), (x[0, 0], w)),
        (lambda f: jax.vmap(jax.vmap(f), (0, None)), (x, w)),
        (lambda f: jax.vmap(jax.jit(jax.vmap(f, (0, None))), (None, 0)), (x[0], w)),
    ]:
        assert launches_in(transform(rmsnorm), *args) == 1
        np.testing.assert_allclose(
            transform(rmsnorm)(*args), transform(reference)(*args), rtol=1e-5
        )


def test_vmap_nested_past_the_limit_on_ranks():
    x = numbers(*[2] * 9, 3)
    add = tb.jax_call(tb.kernels.add, like(3))
    for _ in range(9):
        add = jax.vmap(add)
    assert launches_in(add, x, x) == 1
    np.testing.assert_array_equal(add(x, x), x + x)


def test_vmap_past_the_limits_of_a_grid():
    x = numbers(70_001, 2, 3)
    transpose = jax.vmap(tb.jax_call(tb.kernels.transpose, like(3, 2)))
    assert launches_in(transpose, x) == 1
    np.testing.assert_array_equal(transpose(x), x.transpose(0, 2, 1))


def test_vmap_with_a_shared_inout_an_empty_batch_or_a_mapped_scalar():
    x, y = numbers(3, 5), jnp.ones(5)
    axpy = tb.jax_call(MODULE.axpy)
    np.testing.assert_allclose(jax.vmap(axpy, (0, None))(x, y), 2 * x + 1, rtol=1e-6)
    assert jax.vmap(axpy)(x[:0], x[:0]).shape == (0, 5)
    heads = jax.vmap(tb.jax_call(MODULE.head, like(2)), (None, 0))(y, jnp.arange(3))
    assert heads.tolist() == [[0, 0], [1, 0], [1, 1]]


def test_a_gradient_from_a_second_kernel_under_vmap_and_scan():
    x, w = numbers(2, 3, 9), numbers(9)
    rmsnorm = jax.custom_vjp(lambda x, w: tb.jax_call(tb.kernels.rmsnorm, x)(x, w))
    rmsnorm.defvjp(
        lambda x, w: (rmsnorm(x, w), (x, w)),
        lambda kept, grad: tb.jax_call(tb.kernels.rmsnorm_grad, kept)(*kept, grad),
    )

    def gradients(norm):
        def loss(x, w):
            return jax.lax.scan(lambda t, _: (norm(t, w), None), x, length=2)[0].sum()

        return jax.jit(jax.vmap(jax.grad(loss, (0, 1)), (0, None)))(x, w)

    expected = gradients(lambda x, w: x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w)
    for found, wanted in zip(gradients(rmsnorm), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-4)


def test_a_chosen_device(platform):
    x = numbers(4)
    add = tb.jax_call(tb.kernels.add.on("debug"), x)
    if platform == "cpu":
        np.testing.assert_array_equal(add(x, x), x + x)
    else:
        with pytest.raises(FAILURE, match="cannot reach"):
            add(x, x).block_until_ready()
