"""Both C ABIs only grow, and the comparison that says so can fail."""

import pytest
from abi import HEADERS, baseline_of, find_breaks

RUNTIME, PLUGIN = HEADERS


def breaks_after(header, *edits):
    text = header.read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    return find_breaks(baseline_of(header).read_text(), text)


def grow(struct):
    return (f"}} {struct};", f"void* later;\n}} {struct};")


@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.name)
def test_the_recorded_abi_is_kept(header):
    assert breaks_after(header) == ""


def test_additions_pass():
    function = ("TB_API void tb_error_d", "TB_API int tb_later(void);\nTB_API void tb_error_d")
    constant = ("TB_BOOL = 1,", "TB_BOOL = 1, TB_LATER = 99,")
    grown = [grow("tb_runtime_options"), grow("tb_device_info")]
    assert breaks_after(RUNTIME, function, constant, *grown) == ""
    assert breaks_after(PLUGIN, grow("tb_plugin"), grow("tb_plugin_launch")) == ""


@pytest.mark.parametrize(
    "header, named, edits",
    [
        (RUNTIME, "tb_plan_destroy", [("TB_API void tb_plan_destroy(tb_plan* plan);", "")]),
        (RUNTIME, "tb_buffer_create", [("size_t size, tb_buffer**", "int size, tb_buffer**")]),
        (RUNTIME, "TB_F32", [("TB_F32 = 12", "TB_F32 = 40")]),
        (RUNTIME, "tb_tensor", [grow("tb_tensor")]),
        (RUNTIME, "config_path", [("const char* config_path;", "int a; const char* config_path;")]),
        (PLUGIN, "TB_PLUGIN_VERSION", [("TB_PLUGIN_VERSION 1", "TB_PLUGIN_VERSION 2")]),
        (PLUGIN, "tb_plugin_fault", [("values[4]", "values[5]")]),
        (PLUGIN, "version", [("uint32_t version;", "uint64_t version;"), grow("tb_plugin")]),
        (PLUGIN, "free", [("(*free)(tb_plugin_device* device, ", "(*free)("), grow("tb_plugin")]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_break_is_caught(header, named, edits):
    assert named in breaks_after(header, *edits)
