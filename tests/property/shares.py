"""Shares that hold only their regions, in memory and on devices of their own, equal one launch."""

import itertools
from dataclasses import replace
from random import Random

import numpy as np
from cases import PACKED, Buffer, GuardedPages, View, kernel_in
from layouts import place
from properties import REFUSALS, assert_same_contents, run_on_debug

import tilebound as tb


class Elements:
    """The bits of a buffer's elements, by offset."""

    def __init__(self, buffer):
        self.pages = GuardedPages(buffer)
        self.raw = self.pages.elements.view(f"u{self.pages.dtype.itemsize}")

    def __getitem__(self, offsets):
        if not self.pages.packed:
            return self.raw[offsets]
        return self.raw[offsets // 2] >> (offsets % 2 * 4).astype(np.uint8) & 15

    def __setitem__(self, offsets, bits):
        if not self.pages.packed:
            self.raw[offsets] = bits
            return
        for half in (0, 1):
            own = offsets % 2 == half
            kept = self.raw[offsets[own] // 2] & (0xF0 >> 4 * half)
            self.raw[offsets[own] // 2] = kept | bits[own] << 4 * half


def offsets_of(view):
    return view.offset + np.tensordot(view.strides, np.indices(view.shape), 1).astype(np.int64)


def random_shares(random, grid_rank):
    """Each item is the shares of one process, one for each axis that is cut."""
    cuts = []
    for axis in random.sample(range(grid_rank), min(grid_rank, random.choice([1, 1, 1, 2]))):
        weights = [random.choice([0, 1, 1, 2, 0.3, 5]) for _ in range(random.randint(1, 2))]
        weights.insert(random.randint(0, len(weights)), 1)
        cuts.append([tb.share(index, weights, axis) for index in range(len(weights))])
    return list(itertools.product(*cuts))


def grid_rank_of(kernel, arguments):
    """Raises the refusal of a kernel that cannot run in shares."""
    for axis in range(6):
        try:
            kernel.regions(*arguments, share=tb.share(0, 1, axis))
        except tb.Error as error:
            if "axis" not in error.message:
                raise
            return axis
    return 6


def box_around(boxes, shape, random):
    """Sometimes with a margin, which a holder may have."""
    used = [box for box in boxes if all(side.stop > side.start for side in box)] or boxes
    margin = random.choice([0, 0, 0, 1, 3])
    return tuple(
        slice(
            max(min(side.start for side in sides) - margin, 0),
            min(max(side.stop for side in sides) + margin, length),
        )
        for *sides, length in zip(*used, shape, strict=True)
    )


def memory_for(random, buffer, view, box, keeps_strides):
    """A buffer of other numbers, and a view that reaches its ends and has the shape of `box`."""
    shape = tuple(side.stop - side.start for side in box)
    if not keeps_strides:
        tidy = random.random() < 0.5
        return place(random, 0, buffer.dtype, shape, (5, 7), written=True, tidy=tidy)
    offsets = offsets_of(view)[box]
    if offsets.size == 0:
        return Buffer(buffer.dtype, 0, 0, 0, 0), View(0, 0, shape, view.strides)
    first = int(offsets.min())
    first -= first % 2 if buffer.dtype in PACKED else 0
    own = replace(buffer, size=int(offsets.max()) - first + 1, low=5, high=7, is_sorted=False)
    return own, View(0, int(offsets.flat[0]) - first, shape, view.strides)


class Process:
    """One holder of regions. Tensors that are used in place stay one."""

    def __init__(self, random, case, before, regions, keeps_strides):
        self.case, self.held = case, {}
        views = [each for each in case.arguments if isinstance(each, View)]
        for view in dict.fromkeys(views):
            own = [r for r, other in zip(regions.values(), views, strict=True) if other == view]
            box = box_around([each.needs for each in own], view.shape, random)
            if keeps_strides and any(side.stop == side.start for side in box):
                # A region with nothing in it has no layout to keep.
                box = tuple(slice(0, min(length, 2)) for length in view.shape)
            buffer, part = memory_for(random, case.buffers[view.buffer], view, box, keeps_strides)
            elements = Elements(buffer)
            elements[offsets_of(part)] = before[view.buffer][offsets_of(view)[box]]
            self.held[view] = box, part, elements, [each.writes for each in own if each.is_written]

    def argument(self, value):
        if not isinstance(value, View):
            return value
        box, part, elements, _ = self.held[value]
        return tb.region(elements.pages.view(part), value.shape, box)

    def launch(self, device, shares):
        kernel = kernel_in(self.case.source).on(device)
        kernel(*map(self.argument, self.case.arguments), share=shares)
        tb.synchronize()

    def hand_in(self, before, after):
        """Passes on the elements that have changed."""
        for view, (box, part, elements, writes) in self.held.items():
            assert elements.pages.canaries_live(), "a share wrote outside its buffer"
            offsets = offsets_of(view)[box]
            bits = elements[offsets_of(part)]
            has_changed = np.asarray(bits != before[view.buffer][offsets])
            may_change = np.zeros(view.shape, bool)
            for written in writes:
                may_change[written] = True
            assert may_change[box][has_changed].all(), "a share wrote outside the region it named"
            after[view.buffer][offsets[has_changed]] = bits[has_changed]


def run_share(random, case, before, shares, regions, device):
    """With a layout of its own, unless the kernel insists on the one that it had."""
    if random.random() < 0.7:
        process = Process(random, case, before, regions, keeps_strides=False)
        try:
            process.launch(device, shares)
            return process
        except tb.Error as error:
            if error.code not in ("contract", "race", "layout") or "in memory" in error.message:
                raise
    process = Process(random, case, before, regions, keeps_strides=True)
    process.launch(device, shares)
    return process


def check_shares(case, devices):
    want = run_on_debug(case)
    if want.code in REFUSALS:
        return "refused whole"
    random = Random(repr(case))
    before, after = ([Elements(buffer) for buffer in case.buffers] for _ in range(2))
    whole = [
        before[each.buffer].pages.view(each) if isinstance(each, View) else each
        for each in case.arguments
    ]
    kernel = kernel_in(case.source)
    try:
        grid_rank = grid_rank_of(kernel, whole)
    except tb.Error as error:
        assert "cannot run in shares" in error.message, str(error)
        return "indivisible"

    for shares in random_shares(random, grid_rank):
        device = random.choice(devices)
        try:
            regions = kernel.regions(*whole, share=shares)
            run_share(random, case, before, shares, regions, device).hand_in(before, after)
        except tb.Error as error:
            if error.code == "limit":
                return f"past a limit of {device}"
            assert error.code == want.code, f"{shares} on {device}: {error}"
            return "fault"
    assert want.code == "ok", f"no share had the fault {want.error}"
    got = replace(want, contents=[each.pages.elements for each in after])
    assert_same_contents(got, want, "the sum of the shares")
    return "ok"
