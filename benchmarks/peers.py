#!/usr/bin/env python3
"""Runs the library's kernels beside PyTorch, torch.compile, and Triton or NumPy.

Every result is checked first. The contenders then take turns, and medians are compared.

    benchmarks/peers.py --device cuda
    benchmarks/peers.py --device cpu --only softmax rmsnorm --json results.json
"""

import argparse
import json
import platform
from pathlib import Path

import torch
from comparison import throughput, workloads


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*workloads.OPERATIONS, "launch", "compile", "distinct", "quantize", "w4a16"],
        help="the workloads to run; the last five need a GPU",
    )
    parser.add_argument("--rounds", type=int, default=9, help="turns of each contender")
    parser.add_argument("--json", type=Path, help="also write every figure to this file")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    device: str = arguments.device

    def is_wanted(name: str) -> bool:
        return arguments.only is None or name in arguments.only

    if device == "cuda":
        hardware = torch.cuda.get_device_name()
    else:
        hardware = f"{platform.machine()}, {torch.get_num_threads()} threads"
    print(f"{hardware}; PyTorch {torch.__version__}", flush=True)

    results: dict[str, dict[str, float]] = {}
    for workload in workloads.for_device(device):
        if is_wanted(workload.name):
            results[str(workload)] = rates = throughput.measure(workload, device, arguments.rounds)
            print(throughput.describe(workload, rates), flush=True)

    if device == "cuda":
        from comparison import latency, quantized

        for name, measure in (latency.MEASUREMENTS | quantized.MEASUREMENTS).items():
            if is_wanted(name):
                results[name] = times = measure(arguments.rounds)
                figures = "  ".join(f"{who} {time:.2f}" for who, time in times.items())
                print(f"{name}, in microseconds: {figures}", flush=True)

    if arguments.json:
        arguments.json.write_text(json.dumps({"hardware": hardware, "results": results}, indent=1))


if __name__ == "__main__":
    main()
