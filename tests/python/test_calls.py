"""Modules, arguments, errors, recorded launches and choices, as Python sees them."""

import copy
import gc
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilebound as tb

SOURCE = '''\
@kernel
def fill(y: Out[f64, 1], value: f64 = 1.0, start: Index = 0, on: Const = True, T: Const = f64):
    """Fills y from `start` on."""
    for i in grid(range(start, y.shape[0], 16)):
        if on:
            y[i:i+16] = value.astype(T)

@kernel
def wide(y: Out[u64, 1], self: u64, target: u64 = 0):
    for _ in grid(1):
        y[0] = self + target

@kernel
def whole(y: Out[f64, 1]):
    require(y.shape[0] % 16 == 0)
    for i in grid(range(0, y.shape[0], 16)):
        y[i:i+16] = 2.0

@kernel
def positive(x: In[i32, 1]):
    for i in grid(x.shape[0]):
        check(x[i] > 0)

@kernel
def count(y: InOut[i64, 1], n: Index):
    for _ in grid(1):
        for _ in range(n):
            y.at[0].atomic_add(1)
'''


@pytest.fixture(scope="module")
def module():
    return tb.compile(SOURCE, "calls.tb")


def refusal(call, *args, **named):
    with pytest.raises(tb.Error) as raised:
        call(*args, **named)
    return raised.value


def test_a_module_has_its_kernels_as_attributes(module):
    assert [kernel.name for kernel in module] == ["fill", "wide", "whole", "positive", "count"]
    assert module.fill.parameters == ["y", "value", "start", "on", "T"]
    assert module.fill.__doc__ == "Fills y from `start` on."
    assert not hasattr(module, "fil")
    assert "fill" in refusal(getattr, module, "fil").fix


def test_a_kernel_may_have_a_private_name():
    module = copy.copy(tb.compile(SOURCE.replace("def fill", "def __fill")))
    assert next(iter(module)).name == "__fill"


def test_a_kernel_outlives_its_module():
    fill, y = tb.compile(SOURCE).fill, np.zeros(3)
    gc.collect()
    fill(y)
    assert y.tolist() == [1, 1, 1]


def test_load_cites_the_file(tmp_path):
    path = tmp_path / "größe.tb"
    assert refusal(tb.load, path).code == "io"
    path.write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    error = refusal(tb.load(path).whole, np.zeros(5))
    assert (error.code, error.file, error.line) == ("contract", str(path), 15)
    assert refusal(tb.compile, path).code == "type"
    assert refusal(tb.compile, b"x = '\xff'").code == refusal(tb.compile, "x = \udc80").code


def test_arguments_by_position_and_by_name(module, device):
    y = np.zeros(20)
    device.run(module.fill, y, 0.1, start=17)
    device.run(module.fill, on=False, y=y)
    assert y.tolist() == [0] * 17 + [0.1] * 3
    device.run(module.fill, y, 0.1, T=tb.f16)
    assert y[0] == np.float16(0.1)


def test_numpy_scalars_and_the_widest_integers(module):
    y, u = np.zeros(4), np.zeros(1, np.uint64)
    module.fill(y, np.float32(0.5), np.int16(2), np.True_)
    module.wide(u, self=2**64 - 2, target=np.uint64(1))
    assert y.tolist() == [0, 0, 0.5, 0.5] and u[0] == 2**64 - 1
    assert module.wide.explain(u, self=1, target=2).to_dict()["accesses"]


@pytest.mark.parametrize(
    "args, named, cause",
    [
        ((1, 2, True, tb.f32, 5), {}, "5 parameters"),
        ((), {"valeu": 1}, "valeu"),
        ((1,), {"value": 1}, "both"),
        (("1",), {}, "`str`"),
        ((None,), {}, "`NoneType`"),
        (([1.0],), {}, "`list`"),
        ((1j,), {}, "`complex`"),
        ((np.complex64(1),), {}, "complex64"),
        ((np.zeros(1),), {}, "`value`"),
        ((), {"start": 1.5}, "`start`"),
        ((), {"start": 2**64}, "64 bits"),
        ((), {"start": 2**63}, "`start`"),
    ],
)
def test_a_bad_argument_is_a_type_error(module, args, named, cause):
    y = np.zeros(4)
    error = refusal(module.fill, y, *args, **named)
    assert error.code == "type" and cause in str(error) and not y.any()


def test_missing_tensors_and_devices(module):
    assert refusal(module.fill).code == refusal(module.fill, 1.0).code == "type"
    assert refusal(module.fill.on, "tpu:0").code == "target"


def test_an_error_survives_pickling(module):
    error = refusal(module.whole, np.zeros(5))
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.code, copy.line, str(copy)) == ("contract", 15, str(error))


def test_a_fault_is_raised_once(module, device):
    error = refusal(device.run, module.positive, np.int32([1, -7]))
    assert (error.code, error.line) == ("fault", 22)
    tb.device(device.name).poll_fault()
    device.run(module.positive, np.int32([1, 7]))


def test_prepare_measure_and_explain_write_nothing(module, device):
    y = np.zeros(40)
    fill = module.fill.on(device.name)
    with device.place(y) as (placed,):
        assert fill.prepare(placed).device == device.name
        assert fill.measure(placed).median_seconds > 0
        assert "lane" in str(module.fill.explain(placed))
    assert not y.any()


def test_a_launch_uses_what_the_tuner_chose():
    k = tb.compile("""
@kernel
def k(y: InOut[i64, 1], ROUNDS: Const = tune(1000000, 1)):
    for _ in grid(1):
        for _ in range(ROUNDS):
            y.at[0].atomic_add(1)
""").k
    y = np.zeros(1, np.int64)
    chosen = k.prepare(y).constants["ROUNDS"]
    assert k.prepare(y, ROUNDS=7).constants == {"ROUNDS": 7}
    k(y)
    assert y[0] == chosen == 1


def test_a_recorded_launch_keeps_its_tensors_until_they_are_replaced(module):
    y, other = np.zeros(4), np.zeros(4)
    alive, launch = weakref.ref(y), module.fill.record(y, 3.0)
    del y
    assert refusal(launch.set, y=np.zeros(4, np.int8)).code == "type"
    assert refusal(launch.set, valeu=1).code == refusal(launch, 1).code == "type"
    launch()
    assert alive().tolist() == [3] * 4
    launch.set(y=other, start=2)
    launch()
    assert alive() is None and other.tolist() == [0, 0, 3, 3]


def test_first_supported_runs_on_the_chosen_device(module, device):
    pick = tb.first_supported(module.whole, module.fill)
    whole, ragged = np.zeros(32), np.zeros(33)
    device.run(pick, whole)
    device.run(pick, y=ragged)
    assert (whole == 2).all() and (ragged == 1).all()
    with device.place(whole) as (placed,):
        assert pick.on(device.name).choose(placed) is module.whole.on(device.name)
    assert refusal(tb.first_supported).code == refusal(tb.first_supported, "whole").code == "type"


def test_first_supported_passes_over_a_kernel_that_lacks_a_parameter(module):
    pick = tb.first_supported(module.whole, module.fill)
    assert pick.choose(np.zeros(32), value=3).name == "fill"
    error = refusal(pick, np.zeros(32), value="3")
    assert (
        error.code == "contract" and "no parameter `value`" in str(error) and "`str`" in str(error)
    )


def test_other_threads_run_during_a_host_launch(module):
    """Only a thread that runs while the kernel does can see a count that is half done."""
    total, y, seen = 20_000_000, np.zeros(1, np.int64), set()
    worker = threading.Thread(target=module.count, args=(y, total))
    worker.start()
    while worker.is_alive() and not seen - {0, total}:
        seen.add(int(y[0]))
    worker.join()
    assert seen - {0, total} and y[0] == total


def test_threads_share_a_kernel_from_its_first_launch():
    fill, outputs = tb.compile(SOURCE).fill, [np.zeros(16 * n + n % 2) for n in range(1, 33)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(fill, outputs, range(32)))
    assert all((y == value).all() for value, y in enumerate(outputs))


def test_the_interpreter_may_end_while_a_daemon_thread_launches():
    program = """
import threading, numpy as np, tilebound as tb
add, arrays, begun = tb.kernels.add.on("debug"), np.zeros((3, 5)), threading.Event()
def work():
    while True:
        add(*arrays)
        begun.set()
threading.Thread(target=work, daemon=True).start()
assert begun.wait(60)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_launches_and_refusals_leak_no_reference(module):
    y = np.zeros(5)
    before = sys.getrefcount(y)
    for _ in range(10):
        module.fill(y=y)
        module.fill.record(y)()
        refusal(module.whole, y)
    gc.collect()
    assert sys.getrefcount(y) == before


def test_a_log_warning_is_a_python_warning_at_the_callers_line():
    with pytest.warns(tb.TileboundWarning, match="sm_77") as caught:
        assert tb.resolve_arch("sm_77", ["sm_80"]) == "sm_80"
    assert caught[0].filename == __file__


def test_devices():
    by_name = {device.name: device for device in tb.devices()}
    assert by_name["sim:cuda"].backend == "sim" and by_name["cpu"].arch
    assert tb.device("debug") == by_name["debug"] and tb.device() in by_name.values()


def test_importing_is_light_and_hides_none_of_pythons_names():
    program = """
import sys
from tilebound import *
assert not {"numpy", "torch"} & sys.modules.keys()
assert sum([1, 2]) == 3 and bool(1) is True and exp.name == "exp" and kernel
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_library_lists_its_kernels():
    assert "softmax" in dir(tb.kernels) and not hasattr(tb.kernels, "softmin")
