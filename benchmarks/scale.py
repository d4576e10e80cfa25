"""How `daicho run` and `daicho status` grow with ten times the orders, as whole processes.

    uv run benchmarks/scale.py [--orders 2500]

Each order has 20 lines from 4,000 SKUs and a mail address, so every effect is real.
"""

import argparse
import csv
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LINES, SKUS = 20, 4_000


def write_orders(path: Path, how_many: int) -> None:
    dice = random.Random(1)
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["order_id", "email", "currency", "sku", "description", "quantity", "unit_price"])
        for number in range(how_many):
            for sku in dice.sample(range(SKUS), LINES):
                order = [f"S-{number}", f"buyer{number}@example.com", "GBP"]
                rows.writerow(
                    [*order, f"SKU-{sku}", f"Article {sku}", dice.randint(1, 9), f"{sku % 50 + 1}.25"]
                )


def daicho(home: Path, *words: str | Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    started = time.perf_counter()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DAICHO_")}
    command = [sys.executable, "-m", "ops.cli", *words, "--home", home]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--orders", type=int, default=2_500, help="the smaller size")
    smaller = parser.parse_args().orders
    with tempfile.TemporaryDirectory() as folder:
        homes = {size: Path(folder) / str(size) for size in (smaller, 10 * smaller)}
        runs = {}
        for size, home in homes.items():
            write_orders(orders := home.with_suffix(".csv"), size)
            runs[size] = daicho(home, "run", orders, "--assume-stock")
        statuses = [{size: daicho(home, "status")[0] for size, home in homes.items()} for _ in range(15)]
    for size, (seconds, megabytes) in runs.items():
        status = statistics.median(pair[size] for pair in statuses)
        figures = {"run_s": round(seconds, 1), "peak_mb": round(megabytes), "status_s": round(status, 3)}
        print(json.dumps({"orders": size, **figures}))


if __name__ == "__main__":
    main()
