"""A kernel written as a Python function, with a helper and a constant, run on NumPy arrays."""

from typing import Any

import numpy as np

import tilebound as tb

TILE = 128


def mean_of_three(x: Any, i: Any) -> Any:
    """Lanes before the start of `x` and past its end read as 0."""
    return (x[i - 1 : i - 1 + TILE] + x[i : i + TILE] + x[i + 1 : i + 1 + TILE]) / 3


@tb.kernel
def smooth(x: tb.In[tb.Float, 1], y: tb.Out[tb.Float, 1]) -> None:
    tb.require(y.shape == x.shape)
    for i in tb.grid(range(0, x.shape[0], TILE)):
        y[i : i + TILE] = mean_of_three(x, i)


def main() -> None:
    x = np.arange(1000, dtype=np.float32)
    y = np.empty_like(x)
    print(smooth.explain(x, y))
    smooth(x, y)
    print("y[999] =", round(float(y[-1]), 2))
    try:
        smooth(x, x)  # A block would read what its neighbour writes.
    except tb.Error as refusal:
        print(refusal)


if __name__ == "__main__":
    main()
