"""Every way to launch refuses the same things, and the frameworks share a process."""

import os
import subprocess
import sys

import numpy as np
import pytest

import tilebound as tb

torch = pytest.importorskip("torch")
jax = pytest.importorskip("jax")

KERNEL = tb.compile("""
@kernel
def number(ids: In[i32, 1], out: Out[i32, 1], first: Index):
    require(ids.shape[0] % 2 == 0, ascending(ids))
    for i in grid(ids.shape[0]):
        out[i] = ids[i] + i32(first + i)
""").number

# Where `ids` and `out` lie in a tensor of 0, 1, ... 7, 0; `first`; the code; words of the report.
CASES = {
    "accepted": (np.s_[0:4], np.s_[4:8], 2**31 - 8, None, None),
    "oversized coordinate": (np.s_[0:4], np.s_[4:8], 2**31 - 2, "contract", "i32"),
    "broken fact": (np.s_[0:3], np.s_[4:8], 0, "contract", "% 2 == 0"),
    "broken fact about contents": (np.s_[5:9], np.s_[0:4], 0, "fault", "ascending(ids)"),
    "overlapping output": (np.s_[0:4], np.s_[2:6], 0, "overlap", "shares a byte"),
}


def directly(whole, ids, out, first, launch=KERNEL):
    launch(whole[ids], whole[out], first)
    tb.synchronize()
    return whole[out]


def recorded(whole, ids, out, first):
    return directly(whole, ids, out, first, lambda *args: KERNEL.record(*args)())


def recorded_then_set(whole, ids, out, first):
    launch = KERNEL.record(whole[0:4], whole[4:8], 0)
    launch.set(ids=whole[ids], out=whole[out], first=first)
    return directly(whole, ids, out, first, lambda *_: launch())


def torch_eagerly(whole, ids, out, first):
    return directly(whole, ids, out, first, tb.torch_op(KERNEL))


def torch_compiled_on_inputs(whole, ids, out, first):
    op = tb.torch_op(KERNEL)
    return directly(whole, ids, out, first, compiled(lambda *args: op(*args), whole))


def torch_compiled_on_views(whole, ids, out, first):
    op = tb.torch_op(KERNEL)
    graph = compiled(lambda t: op(t[ids], t[out], first), whole)
    return directly(whole, ids, out, first, lambda *_: graph(whole))


def compiled(function, tensor):
    torch.compiler.reset()
    backend = "inductor" if tensor.is_cuda else "aot_eager"
    # The key of that cache leaves out how a graph's inputs overlap.
    uncached = torch._functorch.config.patch(enable_autograd_cache=False)
    return uncached(torch.compile(function, fullgraph=True, backend=backend))


def jax_traced(whole, ids, out, first, transform=lambda call, ids, first: call(ids, first)):
    call = tb.jax_call(KERNEL, jax.ShapeDtypeStruct(whole[out].shape, np.int32))
    device = jax.devices(whole.device.type)[0]
    return transform(call, jax.device_put(whole[ids].cpu().numpy(), device), first)


def jax_in_the_handler(*args):
    return jax_traced(*args, lambda call, ids, first: jax.jit(call)(ids, first))


def jax_batched(*args):
    return jax_traced(
        *args, lambda call, ids, n: jax.jit(jax.vmap(call, (0, None)))(ids[None], n)[0]
    )


WAYS = [directly, recorded, recorded_then_set]
WAYS += [torch_eagerly, torch_compiled_on_inputs, torch_compiled_on_views]
# JAX's arrays are values, so none of its outputs can overlap.
JAX_WAYS = [jax_traced, jax_in_the_handler, jax_batched]
PAIRS = [(way, case) for way in WAYS for case in CASES]
PAIRS += [(way, case) for way in JAX_WAYS for case in CASES if case != "overlapping output"]


@pytest.mark.parametrize("where", ["cpu", "cuda"])
@pytest.mark.parametrize(("way", "case"), PAIRS)
def test_the_same_refusals(way, case, where):
    if where == "cuda" and not (torch.cuda.is_available() and jax.default_backend() == "gpu"):
        pytest.skip("no CUDA device")
    ids, out, first, code, words = CASES[case]
    whole = torch.arange(9, dtype=torch.int32, device=where) % 8
    if code is None:
        assert way(whole, ids, out, first).tolist() == [first + 2 * i for i in range(4)]
        return
    in_xla = (jax.errors.JaxRuntimeError, ValueError) if way in JAX_WAYS else ()
    with pytest.raises((tb.Error, *in_xla)) as raised:
        way(whole, ids, out, first).tolist()
    assert f"error[{code}]" in str(raised.value) and words in str(raised.value)
    assert whole.tolist() == [*range(8), 0]


# Triton, XLA and the plugin each hold an LLVM. The constant makes each launch compile anew.
SCRIPT = """
import importlib, sys
import numpy as np
for k, name in enumerate(sys.argv[1:]):
    importlib.import_module(name)
    if name == "jax":
        assert sys.modules["jax"].numpy.ones(3).sum() == 3
    if tb := sys.modules.get("tilebound"):
        source = "@kernel\\ndef k(y: Out[f32, 1]):\\n for i in grid(4):\\n  y[i] = %d" % k
        tb.compile(source).k.on("cpu")(y := np.ones(4, np.float32))
        assert (y == k).all()
    if k == 0 and name == "tilebound":
        assert not {"torch", "jax"} & sys.modules.keys()
"""


@pytest.mark.parametrize("order", ["tilebound jax triton torch", "torch triton jax tilebound"])
def test_importing_in_any_order(order, tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"TILEBOUND_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SCRIPT, *order.split()], env=environment, check=True)
