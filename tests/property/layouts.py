"""Random ways to lay a tensor out in memory."""

from cases import Buffer, View


def place(random, number, dtype, shape, values, *, written=False, tidy=False):
    """A buffer of that number, and a view that reaches both of its ends.

    A tidy one is dense and aligned, which selects the fastest variants. Only a view that is not
    written may bring two positions to one element.
    """
    order = list(range(len(shape)))[::-1]
    if not tidy and random.random() < 0.3:
        random.shuffle(order)
    strides = [0] * len(shape)
    stride = 1 if tidy else random.choice([1, 1, 1, 1, 2, 3])
    for axis in order:
        strides[axis] = stride
        stride *= max(shape[axis], 1)
        if not tidy:
            stride += random.choice([0, 0, 1, 3, -stride % 16])
    for axis in [] if tidy else order:
        chance = random.random()
        if chance < 0.1:
            strides[axis] *= -1
        elif chance < 0.17 and not written:
            strides[axis] = random.choice([0, 0, 1])

    ends = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    if 0 in shape:
        ends = []
    size = 0 if 0 in shape else 1 + sum(map(abs, ends))
    gap = random.choice(
        [0, None] if tidy and size % 16 == 0 else [0] if tidy else [None, None, 0, 0, 1, 3]
    )
    offset = -sum(end for end in ends if end < 0)
    return Buffer(dtype, size, *values, random.randrange(1000), gap), View(
        number, offset, tuple(shape), tuple(strides)
    )
