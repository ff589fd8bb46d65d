"""Triton's side of the products: matmul with pointers and with descriptors, and attention."""

# mypy: ignore-errors
# Triton's kernels are a language of their own, which has no Python types.

from collections.abc import Callable
from functools import partial

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

GROUP = tl.constexpr(8)


@triton.jit
def corner(number, m, n, bm: tl.constexpr, bn: tl.constexpr):
    in_group = GROUP * tl.cdiv(n, bn)
    first = number // in_group * GROUP
    height = min(tl.cdiv(m, bm) - first, GROUP)
    return (first + number % in_group % height) * bm, number % in_group // height * bn


@triton.jit
def masked_matmul(a, b, c, m, n, k, bm: tl.constexpr, bn: tl.constexpr, bk: tl.constexpr):
    i, j = corner(tl.program_id(0), m, n, bm, bn)
    rows, columns = i + tl.arange(0, bm)[:, None], j + tl.arange(0, bn)[None, :]
    acc = tl.zeros((bm, bn), tl.float32)
    for start in range(0, k, bk):
        steps = start + tl.arange(0, bk)
        left = tl.load(a + rows * k + steps[None, :], (rows < m) & (steps[None, :] < k), 0)
        right = tl.load(b + steps[:, None] * n + columns, (steps[:, None] < k) & (columns < n), 0)
        acc = tl.dot(left, right, acc)
    tl.store(c + rows * n + columns, acc, (rows < m) & (columns < n))


@triton.jit
def described_matmul(a, b, c, m, n, k, bm: tl.constexpr, bn: tl.constexpr, bk: tl.constexpr):
    i, j = corner(tl.program_id(0), m, n, bm, bn)
    acc = tl.zeros((bm, bn), tl.float32)
    for start in range(0, k, bk):
        acc = tl.dot(a.load([i, start]), b.load([start, j]), acc)
    c.store([i, j], acc.to(c.dtype))


@triton.jit
def causal_attention(q, k, v, out, tokens, d: tl.constexpr, bm: tl.constexpr, bn: tl.constexpr):
    head, i = tl.program_id(1), (tl.num_programs(0) - 1 - tl.program_id(0)) * bm
    rows = q.load([head, i, 0]).reshape(bm, d)
    scale = 1.4426950408889634 / d**0.5
    top = tl.full((bm,), -float("inf"), tl.float32)
    total = tl.zeros((bm,), tl.float32)
    acc = tl.zeros((bm, d), tl.float32)
    for on_diagonal in tl.static_range(2):
        for j in range(i if on_diagonal else 0, min(i + bm, tokens) if on_diagonal else i, bn):
            s = tl.dot(rows, k.load([head, j, 0]).reshape(bn, d).T)
            if on_diagonal:
                sees = j + tl.arange(0, bn)[None, :] <= i + tl.arange(0, bm)[:, None]
                s = tl.where(sees, s, -float("inf"))
            new_top = tl.maximum(top, tl.max(s, 1) * scale)
            p = tl.exp2(s * scale - new_top[:, None])
            fade = tl.exp2(top - new_top)
            total = total * fade + tl.sum(p, 1)
            values = v.load([head, j, 0]).reshape(bn, d)
            acc = tl.dot(p.to(values.dtype), values, acc * fade[:, None])
            top = new_top
    out.store([head, i, 0], (acc / total[:, None]).to(out.dtype).reshape(1, bm, d))


def matmul(bn: int, stages: int, a: Tensor, b: Tensor, out: Tensor) -> None:
    """With descriptors where the rows are aligned for them."""
    (m, k), n, bm, bk = a.shape, b.shape[1], 128, 64
    kernel, operands = masked_matmul, [a, b, out]
    if k % 8 == 0 and n % 8 == 0:
        boxes = [bm, bk], [bk, bn], [bm, bn]
        kernel, operands = (
            described_matmul,
            list(map(TensorDescriptor.from_tensor, operands, boxes)),
        )
    grid = (triton.cdiv(m, bm) * triton.cdiv(n, bn),)
    kernel[grid](*operands, m, n, k, bm, bn, bk, num_warps=8, num_stages=stages)


def attention(bn: int, stages: int, *tensors: Tensor) -> None:
    batch, heads, tokens, d = tensors[0].shape
    bm = 128
    operands = [
        TensorDescriptor.from_tensor(tensor.flatten(0, 1), [1, rows, d])
        for tensor, rows in zip(tensors, (bm, bn, bn, bm), strict=True)
    ]
    grid = (triton.cdiv(tokens, bm), batch * heads)
    causal_attention[grid](*operands, tokens, d, bm, bn, num_warps=8, num_stages=stages)


MATMULS: list[Callable[..., None]] = [partial(matmul, 256, 3), partial(matmul, 128, 4)]
ATTENTIONS: list[Callable[..., None]] = [partial(attention, 128, 3), partial(attention, 64, 3)]
