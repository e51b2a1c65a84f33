"""Measure the time and memory of `headstart-report` over many runs of the default size.

It creates five real runs and copies them under other seeds, since only their size matters here.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

import headstart

METHODS = ("macros", "macros_huffman", "macros_lzw", "random_macros", "ez_greedy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    run_count = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as temporary_path:
        root = Path(temporary_path)
        originals = [headstart.compare(method=method) for method in METHODS]
        for index in range(run_count):
            seed, method_index = divmod(index, len(METHODS))
            original = originals[method_index]
            shutil.copytree(original.path, root / str(index), ignore=shutil.ignore_patterns(".*"))
            (root / str(index) / "config.yaml").write_text(yaml.safe_dump(original.config | {"seed": seed}))
        start_time = time.perf_counter()
        process = subprocess.Popen([Path(sys.executable).with_name("headstart-report"), root])
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        peak_mebibytes = usage.ru_maxrss / 2**10
        print(f"{run_count:,} runs: {seconds:.1f} s and {peak_mebibytes:,.0f} MiB (exit status {status})")


if __name__ == "__main__":
    main()
