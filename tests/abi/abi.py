"""Compares the public C headers with the recorded ABI. Run as a program, it records them.

A probe has a pointer to each function, and for each constant an array of that length. Its debug
information so describes both ABIs, with no debug build of the library.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).parent
HEADERS = [
    HERE.parents[1] / "frontend_api/include/tilebound.h",
    HERE.parents[1] / "plugins/abi/tilebound_plugin.h",
]


def baseline_of(header):
    return HERE / f"{header.stem}.abi"


def describe(header_text):
    """The ABI as libabigail's XML."""
    code = re.sub(r"//.*", "", header_text)
    functions = re.findall(r"^(?:TB_API|__attribute__).*?(\btb_\w+)\(", code, re.MULTILINE)
    constants = re.findall(r"\b(TB_\w+)(?: = | (?=\d))", code)
    probe = [header_text]
    probe += [f"__typeof__(&{name}) probe_{name};" for name in functions]
    probe += [f"char (*probe_{name})[{name} + 1];" for name in constants]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.c").write_text("\n".join(probe))
        subprocess.run(
            ["cc", "-g", "-shared", "-fPIC", "probe.c", "-o", "probe.so"], cwd=folder, check=True
        )
        flags = ["--no-show-locs", "--no-corpus-path", "--no-comp-dir-path", "--no-architecture"]
        return subprocess.check_output(
            ["abidw", *flags, "--type-id-style", "hash", "probe.so"], cwd=folder, text=True
        )


def without_growth(description, baseline, header_text):
    """Cuts each struct that may grow back to its recorded size.

    A suppression in abidiff would also hide what else changed in a struct that grew.
    """
    may_grow = re.findall(r"typedef struct (\w+) {\s*size_t size;", header_text)
    may_grow += re.findall(r"Only grows\.\s*typedef struct (\w+)", header_text)
    sizes = {
        struct.get("name"): int(struct.get("size-in-bits", 0))
        for struct in ElementTree.fromstring(baseline).iter("class-decl")
    }
    root = ElementTree.fromstring(description)
    for struct in root.iter("class-decl"):
        size = sizes.get(struct.get("name"))
        if struct.get("name") in may_grow and size and int(struct.get("size-in-bits")) > size:
            struct.set("size-in-bits", str(size))
            for member in struct.findall("data-member"):
                if int(member.get("layout-offset-in-bits")) >= size:
                    struct.remove(member)
    return ElementTree.tostring(root, encoding="unicode")


def find_breaks(baseline, header_text):
    """abidiff's report of what a program built against `baseline` would notice, or ""."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "old").write_text(baseline)
        Path(folder, "new").write_text(without_growth(describe(header_text), baseline, header_text))
        result = subprocess.run(
            ["abidiff", "--no-added-syms", "old", "new"], cwd=folder, capture_output=True, text=True
        )
    if result.returncode & 3:  # The other bits tell of changes.
        raise RuntimeError(f"abidiff failed: {result.stderr}")
    return result.stdout if result.returncode else ""


def record():
    for header in HEADERS:
        if breaks := find_breaks(baseline_of(header).read_text(), header.read_text()):
            sys.exit(f"{header.name} breaks the recorded ABI, so it is not recorded:\n{breaks}")
        baseline_of(header).write_text(describe(header.read_text()))


if __name__ == "__main__":
    record()
