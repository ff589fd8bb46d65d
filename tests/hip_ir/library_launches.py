"""A launch of each library kernel, at a model's sizes and at ragged ones. Nothing is run."""

import ml_dtypes
import numpy as np

import tilebound as tb

bf16 = ml_dtypes.bfloat16


def tensor(*shape, dtype=bf16):
    """Aligned to 16 bytes, as a GPU's allocations are."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 16, np.uint8)
    start = -memory.ctypes.data % 16
    return memory[start : start + size].view(dtype).reshape(shape)


def launches(dtype=bf16, short=0, row=4096, width=128):
    """The arguments for each kernel. Sizes that may be ragged are `short` of a round number.

    `row` is the length of the rows of matrices, and `width` that of an attention head.
    """
    m, n, tokens = 512 - short, row - short, 1024 - short

    def t(*shape):
        return tensor(*shape, dtype=dtype)

    def ints(*shape):
        return tensor(*shape, dtype=np.int32)

    def each(count, *shape):
        return [t(*shape) for _ in range(count)]

    codes = tb.packed(tensor(m * 2048, dtype=np.uint8), "u4", (m, 4096))
    return {
        "add": each(3, m * n),
        "attention": each(4, 2, 4, tokens, width),
        "batched_matmul": [t(3, m, n), t(3, n, m), t(3, m, m)],
        "conv2d": [t(2, 66, 66 - short, 64), t(3, 3, 64, 128), t(2, 64, 64 - short, 128)],
        "cross_entropy": [t(m, 8 * n), ints(m), t(m)],
        "cross_entropy_grad": [t(m, 8 * n), ints(m), t(m), t(m, 8 * n)],
        "dequantize": [codes, t(m, 32), t(m, 4096)],
        "gather": [t(m, n), ints(tokens), t(tokens, n)],
        "gelu": each(2, m, n),
        "grouped_matmul": [t(m, n), t(4, n, m), ints(5), t(m, m)],
        "histogram": [ints(m * n), ints(m)],
        "kv_scatter": [*each(2, m, tokens), ints(m), *each(2, 64, 16, tokens)],
        "layernorm": [t(m, n), t(n), t(n), t(m, n)],
        "layernorm_grad": [t(m, n), t(n), *each(2, m, n), t(n), t(n)],
        "matmul": [t(m, n), t(n, m), t(m, m)],
        "matmul_bias": [t(m, n), t(n, m), t(m), t(m, m)],
        "packed_attention": [*each(3, tokens, 4, width), ints(5), t(tokens, 4, width), 512],
        "paged_attention": [
            t(4, 32, width),
            *each(2, 64, 16, 8, width),
            ints(4, 16),
            ints(4),
            t(4, 32, width),
        ],
        "particle_step": [*each(2, n, 3), 0.01],
        "prefix_sum": each(2, m * n),
        "quantize": [t(m, 4096), codes, t(m, 32)],
        "rmsnorm": [t(m, n), t(n), t(m, n)],
        "rmsnorm_grad": [t(m, n), t(n), *each(2, m, n), t(n)],
        "rope": [t(2, 4, tokens, width), *each(2, tokens, width // 2), t(2, 4, tokens, width)],
        "softmax": each(2, m, n),
        "split_k_matmul": [t(m, n), t(n, m), t(m, m)],
        "swiglu": each(3, m, n),
        "transpose": [t(m, n), t(n, m)],
        "w4a16_matmul": [t(16 - short, 4096), codes, t(m, 32), t(16 - short, m)],
    }
