#!/usr/bin/env python3
"""The GPT-2 example beside PyTorch: `transformers` on the CPU, a compiled decode step on a GPU.

benchmarks/gpt2.py cpu
benchmarks/gpt2.py cuda --dtype bfloat16 --prompt 900
"""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from comparison.timing import Run, gpu_clock, host_clock, take_turns

import tilebound as tb

PROGRAM = Path(tb.__file__).parent / "bin" / "example_gpt2"
COUNT = 32


class Example:
    """Runs the program, and keeps what it last reported."""

    def __init__(self, folder: str, device: str, prompt: Sequence[int]) -> None:
        self.command = [str(PROGRAM), folder, "--numbers", "--device", device, "-n", str(COUNT)]
        self.command += ["--tokens", *map(str, prompt)]
        self()

    def __call__(self) -> None:
        result = subprocess.run(self.command, capture_output=True, text=True, check=True)
        self.tokens = [int(word) for word in result.stdout.split()]
        rate, step = re.findall(r"([\d.e+]+) (?:tokens/s|us)", result.stderr)
        self.total_seconds, self.step_seconds = COUNT / float(rate), float(step) / 1e6


def generated(model: Any, prompt: Sequence[int]) -> list[int]:
    ids = torch.tensor([prompt], device=model.device)
    result = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=COUNT)
    return list(result[0].tolist())


class DecodeStep(torch.nn.Module):
    """The leanest step for `torch.compile`: a fixed cache, and nothing but tensor operations."""

    def __init__(self, model: Any, length: int) -> None:
        super().__init__()
        self.body, self.head, self.heads = model.transformer, model.lm_head, model.config.n_head
        shape = (1, self.heads, length, model.config.n_embd // self.heads)
        self.caches = torch.nn.ParameterList(
            torch.nn.Parameter(model.lm_head.weight.new_zeros(shape), requires_grad=False)
            for _ in range(2 * model.config.n_layer)
        )

    def forward(self, token: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        x = self.body.wte(token) + self.body.wpe(position)
        seen = torch.arange(self.caches[0].shape[2], device=x.device)[None] <= position
        for n, layer in enumerate(self.body.h):
            q, k, v = layer.attn.c_attn(layer.ln_1(x)).view(3, 1, self.heads, 1, -1)
            keys = self.caches[2 * n].index_copy_(2, position, k)
            values = self.caches[2 * n + 1].index_copy_(2, position, v)
            attended = F.scaled_dot_product_attention(q, keys, values, attn_mask=seen)
            x = x + layer.attn.c_proj(attended.reshape(x.shape))
            x = x + layer.mlp(layer.ln_2(x))
        return torch.argmax(self.head(self.body.ln_f(x)), dim=-1)


def compiled_step(model: Any, want: Sequence[int]) -> tuple[Run, float]:
    """The step at the middle of the new tokens, and the share of those that it agrees with."""
    step = torch.compile(DecodeStep(model, len(want)), mode="reduce-overhead", fullgraph=True)
    token, position = (torch.zeros(1, dtype=torch.long, device="cuda") for _ in range(2))
    for tensor in (token, position):
        torch._dynamo.mark_static_address(tensor)
    got = [int(step(token.fill_(t), position.fill_(at))) for at, t in enumerate(want[:-1])]
    position.fill_(len(want) - COUNT // 2)
    return (lambda: step(token, position)), agreement(got, want)


def agreement(got: Sequence[int], want: Sequence[int]) -> float:
    return sum(a == b for a, b in zip(got[-COUNT:], want[-COUNT:], strict=True)) / COUNT


def compare_on_gpu(dtype: torch.dtype, prompt: Sequence[int], rounds: int) -> None:
    torch.manual_seed(0)
    model: Any = transformers.GPT2LMHeadModel(transformers.GPT2Config(initializer_range=0.06))
    model = model.eval().to("cuda", dtype)
    want = generated(model, prompt)
    peer, peer_agreement = compiled_step(model, want)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        ours = Example(folder, "cuda:0", prompt)
        # With 16 bits, near ties among random logits fall either way.
        assert dtype != torch.float32 or (ours.tokens == want and peer_agreement == 1)

        def clock(run: Run, calls: int) -> float:
            if run is not ours:
                return gpu_clock(run, calls)
            ours()
            return ours.step_seconds

        times = take_turns({"ours": ours, "torch.compile": peer}, clock, COUNT, rounds)
    print(f"{dtype}, prompt of {len(prompt)}, us a step:", end=" ")
    print(*(f"{name} {seconds * 1e6:.0f}" for name, seconds in times.items()), sep=", ")


def compare_on_cpu(prompt: Sequence[int], rounds: int) -> None:
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    for weight in model.parameters():
        weight.data = weight.data.clone()  # As mapped from the file, they lie at odd addresses.
    folder = Path(transformers.utils.cached_file(name, "config.json") or "").parent
    ours = Example(str(folder), "cpu", prompt)
    assert ours.tokens == generated(model, prompt)
    assert len(ours.tokens) == len(prompt) + COUNT, "the text ends early: try another length"

    def clock(run: Run, calls: int) -> float:
        seconds = host_clock(run, calls)
        return ours.total_seconds if run is ours else seconds

    runs = {"ours": ours, "transformers": lambda: generated(model, prompt)}
    times = take_turns(runs, clock, 1, rounds)
    print(f"prompt of {len(prompt)}, tokens a second:", end=" ")
    print(*(f"{name} {COUNT / seconds:.1f}" for name, seconds in times.items()), sep=", ")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--prompt", type=int, default=16, help="its length, in tokens")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    prompt = [n * 7919 % 50256 for n in range(options.prompt)]
    if options.device == "cpu":
        compare_on_cpu(prompt, options.rounds)
    else:
        compare_on_gpu(getattr(torch, options.dtype), prompt, options.rounds)


if __name__ == "__main__":
    main()
