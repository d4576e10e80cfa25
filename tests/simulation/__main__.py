"""Runs many seeds, or tells the story of one."""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial

from tests.simulation.run import simulate
from tests.simulation.safeguards import SAFEGUARDS, without


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seed", type=int, help="print this seed's history")
    parser.add_argument("--seeds", type=int, default=200, help="how many seeds to run")
    parser.add_argument("--from", type=int, default=0, dest="first", help="the first of them")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--without", choices=SAFEGUARDS, help="remove a safeguard first")
    parser.add_argument("--counts", action="store_true", help="print how often each fault and event occurred")
    options = parser.parse_args()
    return _tell(options) if options.seed is not None else _survey(options)


def _tell(options):
    with without(options.without) if options.without else nullcontext():
        result = simulate(options.seed, tell=True)
    print(*result.story, f"VIOLATION {result.violation}" if result.violation else "No violation.", sep="\n")
    return bool(result.violation)


def _survey(options):
    seeds = range(options.first, options.first + options.seeds)
    seen, broken, seconds = Counter(), Counter(), 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for seed, violation, counts, cpu in pool.map(partial(_run, options.without), seeds, chunksize=10):
            seen += counts
            seconds += cpu
            if violation:
                broken[violation.partition(":")[0]] += 1
                print(f"seed {seed}: {violation}", flush=True)
    if options.counts:
        print(*(f"{count:10,} {kind}" for kind, count in sorted(seen.items())), sep="\n")
    print(f"{len(seeds):,} seeds, {seconds:.0f} s of CPU, {broken.total()} violations", dict(broken) or "")
    return bool(broken)


def _run(safeguard, seed):
    started = time.process_time()
    with without(safeguard) if safeguard else nullcontext():
        result = simulate(seed)
    return seed, str(result.violation or ""), result.seen, time.process_time() - started


if __name__ == "__main__":
    sys.exit(main())
