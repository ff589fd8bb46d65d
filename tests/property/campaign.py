"""Checks a property on many generated kernels, and prints the shortest failures as ready tests.

python tests/property/campaign.py tiles --count 1000 --device cuda:0
python tests/property/campaign.py soundness --count 100000
"""

import argparse
import multiprocessing
import os
import signal
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from pathlib import Path

import packed_kernels
import product_kernels
import properties
import racy_kernels
import shares
import tile_kernels

DEVICES = ["cpu", "sim:cuda", "sim:hip"]
GENERATORS = {"tiles": tile_kernels, "products": product_kernels, "packed": packed_kernels}
BATCH = 20
CPU_SECONDS_FOR_A_KERNEL = 120


@dataclass
class Differential:
    kernels: str
    devices: list

    def generate(self, seed):
        return self.kernels, GENERATORS[self.kernels].generate(seed)

    def check(self, case):
        return properties.check_agreement(case, self.devices)

    def call(self):
        return f"check_agreement(case, {self.devices})"


class Shares(Differential):
    def generate(self, seed):
        if self.kernels != "soundness":
            return super().generate(seed)
        return "soundness", racy_kernels.generate(seed)[2]

    def check(self, case):
        return shares.check_shares(case, ["debug", *self.devices])

    def call(self):
        return f"check_shares(case, {['debug', *self.devices]})"


class Soundness:
    def generate(self, seed):
        family, is_mutated, cases = racy_kernels.generate(seed)
        return family + (", mutated" if is_mutated else ""), cases

    def check(self, case):
        return properties.check_soundness(case)

    def call(self):
        return "check_soundness(case)"


@dataclass
class Results:
    endings: Counter = field(default_factory=Counter)
    """Launches, by family and by how they ended."""
    failures: list = field(default_factory=list)

    def count(self, ending):
        return sum(count for (_, each), count in self.endings.items() if each == ending)

    def report(self, shown=3):
        lines = sorted(self.failures, key=len)[:shown]
        for family in sorted({family for family, _ in self.endings}):
            counts = [f"{n} {end}" for (f, end), n in sorted(self.endings.items()) if f == family]
            lines.append(f"{family}: {', '.join(counts)}")
        return "\n".join([*lines, f"{len(self.failures)} failed"])


def failure(prop, seed, case, why):
    comment = "\n".join(f"# {line}" for line in f"Seed {seed}: {why}".splitlines())
    return f"{comment}\n{case.as_test(prop.call())}\n"


def check_seeds(prop, seeds):
    results = Results()
    for seed in seeds:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_FOR_A_KERNEL)
        family, cases = prop.generate(seed)
        for case in cases:
            try:
                results.endings[family, prop.check(case)] += 1
            except AssertionError as error:
                results.failures.append(failure(prop, seed, case, error))
    return results


def configure(configuration):
    os.environ["TILEBOUND_CONFIG"] = str(configuration)
    os.environ.pop("TILEBOUND_CACHE_DIR", None)


def run_campaign(prop, seeds, configuration=""):
    """Kernels run in another process, which a guard page or a hang may kill."""
    results = Results()
    batches = [seeds[at : at + BATCH] for at in range(0, len(seeds), BATCH)][::-1]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tilebound.toml")
        path.write_text(f'cache.dir = ""\n{configuration}')
        while batches:
            spawn = multiprocessing.get_context("spawn")
            with ProcessPoolExecutor(1, spawn, configure, (path,)) as worker:
                run_batches(prop, batches, worker, results)
    return results


def run_batches(prop, batches, worker, results):
    """Until none is left or the worker dies, after which that batch goes one seed at a time."""
    while batches:
        batch = batches.pop()
        try:
            done = worker.submit(check_seeds, prop, batch).result()
        except BrokenProcessPool:
            if len(batch) > 1:
                batches += [[seed] for seed in reversed(batch)]
                return
            why = "the process died, in this launch or in the seed's other one"
            results.failures += [
                failure(prop, batch[0], case, why) for case in prop.generate(batch[0])[1]
            ]
            return
        results.endings += done.endings
        results.failures += done.failures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("property", choices=[*GENERATORS, "soundness"])
    parser.add_argument("--count", type=int, default=100, help="kernels, each launched twice")
    parser.add_argument("--seed", type=int, default=0, help="of the first kernel")
    parser.add_argument("--device", action="append", help="to compare with debug; may be repeated")
    parser.add_argument("--show", type=int, default=3, help="how many failures to print")
    parser.add_argument("--shares", action="store_true", help="run them in shares, on regions")
    options = parser.parse_args()
    if options.property == "soundness" and not options.shares:
        prop = Soundness()
    else:
        kind = Shares if options.shares else Differential
        prop = kind(options.property, options.device or DEVICES)
    results = run_campaign(prop, range(options.seed, options.seed + options.count))
    print(results.report(options.show))
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
