"""`tilebound run`: .npy files in and out, and nothing lost on a refusal."""

import io
import json
import os
import resource
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

MATRIX = np.arange(5 * 37).reshape(5, 37)
DTYPES = {
    "bool": "?", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "u8": "u1", "u16": "u2",
    "u32": "u4", "u64": "u8", "f16": "f2", "f32": "f4", "f64": "f8",
}  # fmt: skip


def npy(array, version=None):
    np.lib.format.write_array(file := io.BytesIO(), array, version)
    return file.getvalue()


def with_header(text):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text.encode()


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


@pytest.mark.parametrize("name", DTYPES)
@pytest.mark.parametrize("order", "<>")
def test_every_dtype_in_either_byte_order(cli, name, order):
    x = MATRIX.astype(order + DTYPES[name])
    np.save("x.npy", x)
    cli("run", "k.tb", "copy", "x=x.npy", f"y=y.npy:{name}[5,37]", "--device", "debug")
    y = np.load("y.npy")
    assert y.dtype == np.dtype(DTYPES[name]) and (y == x).all()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("name", ["cpu", "debug", "sim:cuda"])
def test_each_version_in_fortran_order(cli, version, name):
    Path("x.npy").write_bytes(npy(np.asfortranarray(MATRIX, np.float32), version))
    cli("run", "k.tb", "copy", "x=x.npy", "y=y.npy:f32[5, 37]", "--device", name)
    assert (np.load("y.npy") == MATRIX).all()


@pytest.mark.parametrize(
    "name, dtype",
    [
        ("bf16", ml_dtypes.bfloat16),
        ("f8e4m3", ml_dtypes.float8_e4m3fn),
        ("f8e5m2", ml_dtypes.float8_e5m2),
    ],
)
def test_dtypes_that_the_format_has_no_name_for(cli, name, dtype):
    x = MATRIX.astype(dtype)
    np.save("x.npy", x)
    cli("run", "k.tb", "copy", f"x=x.npy:{name}", "y=wide.npy:f32[5,37]")
    cli("run", "k.tb", "copy", "x=wide.npy", f"y=y.npy:{name}[5,37]")
    assert (np.load("wide.npy") == x.astype(np.float32)).all()
    assert (np.load("y.npy").view(dtype) == x).all()


def test_raw_elements_need_a_dtype_and_others_keep_theirs(cli):
    np.save("raw.npy", MATRIX.astype(ml_dtypes.bfloat16))
    np.save("half.npy", MATRIX.astype(np.float16))
    assert "raw.npy:bf16" in cli.refused("run", "k.tb", "copy", "x=raw.npy", "y=y.npy:f32[5,37]")
    assert "f16, not bf16" in cli.refused(
        "run", "k.tb", "copy", "x=half.npy:bf16", "y=y.npy:f32[5,37]"
    )


def test_four_bit_elements_lie_in_pairs_in_a_byte_file(cli):
    packed = MATRIX.astype(np.uint8)
    np.save("x.npy", packed)
    cli("run", "k.tb", "copy", "x=x.npy:u4", "y=wide.npy:u8[5,74]")
    cli("run", "k.tb", "copy", "x=wide.npy", "y=y.npy:u4[5,74]")
    assert (np.load("wide.npy")[:, 1::2] == packed >> 4).all()
    assert (np.load("y.npy") == packed).all()
    assert "even" in cli.refused("run", "k.tb", "copy", "x=x.npy", "y=y.npy:u4[5,37]", status=2)


def test_empty_and_rank_zero_files(cli):
    np.save("x.npy", np.zeros((0, 3), np.float32))
    np.save("one.npy", np.float32(41))
    cli("run", "k.tb", "copy", "x=x.npy", "y=y.npy:f32[0,3]")
    cli("run", "k.tb", "bump", "x=one.npy")
    assert np.load("y.npy").shape == (0, 3) and np.load("one.npy") == 42


GOOD = npy(MATRIX.astype(np.float32))
DAMAGED = {
    "empty": (b"", "truncated"),
    "cut in the magic": (GOOD[:3], "truncated"),
    "cut in the header": (GOOD[:40], "truncated"),
    "cut in the elements": (GOOD[:-1], "truncated"),
    "two arrays": (GOOD + GOOD, "too long"),
    "text": (b"1,2,3\n4,5,6\n", "not a .npy"),
    "archive": (b"PK\x03\x04" + GOOD, "unzip"),
    "future": (GOOD[:6] + b"\x09" + GOOD[7:], "version is 9"),
    "huge header": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "claims"),
    "huge shape": (with_shape((10**6, 10**6)), "truncated"),
    "overflowing shape": (with_shape((2**62, 2**62)), "2^60"),
    "overflowing empty shape": (with_shape((0, 2**62, 2**62)), "2^60"),
    "negative length": (with_shape((-5, 37)), "damaged"),
    "fractional length": (with_shape((5.5, 37)), "damaged"),
    "no shape": (with_header("{'descr': '<f4', 'fortran_order': False}"), "'shape'"),
    "unclosed": (with_header("{'descr': '<f4"), "damaged"),
    "no type": (with_header("{'descr': '', 'fortran_order': False, 'shape': ()}"), "no dtype"),
    "complex": (npy(MATRIX.astype(np.complex64)), "c8"),
    "pickle": (npy(MATRIX.astype(object)), "'O'"),
    "records": (npy(np.zeros((5, 37), "f4,i4")), "records"),
    "rank 9": (npy(np.zeros((1,) * 9, np.float32)), "rank"),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_damaged_file_is_refused_with_its_cause(cli, case):
    contents, cause = DAMAGED[case]
    Path("x.npy").write_bytes(contents)
    Path("y.npy").write_text("an earlier result")
    assert cause in cli.refused("run", "k.tb", "copy", "x=x.npy", "y=y.npy:f32[5,37]")


def test_a_pipe_is_read_and_a_short_one_refused(cli):
    def pipe_of(contents):
        reader, writer = os.pipe()
        os.write(writer, contents)
        os.close(writer)
        return os.fdopen(reader)

    words = "run", "k.tb", "copy", "x=/dev/stdin", "y=y.npy:f32[5,37]"
    with pipe_of(GOOD[:-4]) as short, pipe_of(GOOD) as whole:
        assert "truncated" in cli.refused(*words, stdin=short)
        cli(*words, stdin=whole)
    assert (np.load("y.npy") == MATRIX).all()


def test_scalars_constants_and_the_report(cli):
    np.save("größe: 1.npy", np.ones(20, np.float32))
    words = "run", "k.tb", "scale", "x=größe: 1.npy", "y=y.npy:f32[20]", "--device=cpu"
    report = json.loads(cli(*words, "by=-1.5e1", "STEP=32", "--json").stdout)
    assert np.load("y.npy").tolist() == [-15] * 16 + [0] * 4
    assert report["outputs"] == [{"path": "y.npy", "dtype": "f32", "shape": [20]}]
    cli(*words, "on=false")
    assert not np.load("y.npy").any()


def test_one_file_in_place_through_a_link_keeps_its_mode(cli):
    np.save("x.npy", np.ones(20, np.float32))
    os.chmod("x.npy", 0o640)
    os.symlink("x.npy", "link.npy")
    cli("run", "k.tb", "scale", "x=./x.npy", "y=link.npy", "STEP=32")
    assert np.load("x.npy").tolist() == [2] * 16 + [1] * 4
    assert os.path.islink("link.npy") and os.stat("x.npy").st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    "words, status, cause",
    [
        ("scale x=x.npy y=x.npy STEP=8", 1, "error["),
        ("scale x=x.npy y=y.npy:f32[40] STEP=8", 1, "error[race]"),
        ("scale x=x.npy y=y.npy:f64[40]", 1, "error[type]"),
        ("scale x=x.npy", 1, "`y`"),
        ("scale x=missing.npy y=y.npy:f32[40]", 1, "missing.npy"),
        ("scale x=. y=y.npy:f32[40]", 1, "directory"),
        ("scale x=x.npy y=y.npy", 1, "y=y.npy:f32["),
        ("scale x=x.npy y=nowhere/y.npy:f32[40]", 1, "cannot write nowhere/y.npy"),
        ("scale x=x.npy y=.:f32[40]", 1, "not a regular file"),
        ("scale x=x.npy y=y.npy:f32[40] --device tpu", 1, "error[target]"),
        ("scale x=x.npy y=y.npy:f32[1000000000000000]", 1, "error[limit]"),
        ("scael x=x.npy", 1, "scael"),
        ("pick x=x.npy ids=ids.npy y=y.npy:f32[2] z=z.npy:f32[2]", 1, "error[fault]"),
        ("pick x=x.npy ids=ids.npy y=y.npy:f32[2] z=./y.npy:f32[2]", 2, "both"),
        ("scale x=x.npy y=f32[40]", 2, "needs a file"),
        ("scale x=x.npy:f32[40] y=y.npy:f32[40]", 2, "needs a file"),
        ("scale x=x.npy y=y.npy:f32[-1]", 2, "f32[-1]"),
        ("scale x=x.npy y=y.npy:float[4]", 2, "float[4]"),
        ("scale x=x.npy x=x.npy", 2, "twice"),
        ("scale x.npy", 2, "name=value"),
        ("scale w=x.npy", 2, "x, y, by"),
        ("scale by=1,5", 2, "1,5"),
    ],
)
def test_a_refusal_writes_nothing(cli, words, status, cause):
    np.save("x.npy", np.ones(40, np.float32))
    np.save("ids.npy", np.int32([0, 40]))
    assert cause in cli.refused("run", "k.tb", *words.split(), status=status)


def test_no_output_is_replaced_unless_all_can_be_written(cli):
    np.save("x.npy", np.ones(2, np.float32))
    np.save("ids.npy", np.int32([0, 1]))
    Path("y.npy").write_text("an earlier result")
    words = "x=x.npy", "ids=ids.npy", "y=y.npy:f32[2]", "z=z.npy:f32[1000000]", "--device=debug"

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    assert "z.npy" in cli.refused("run", "k.tb", "pick", *words, preexec_fn=limit_file_size)
