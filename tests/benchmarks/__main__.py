"""Runs the benchmarks named, or all of them, one after another. Run nothing else meanwhile."""

import subprocess
import sys

BENCHMARKS = ["register", "features", "widgets", "overlap", "scoring", "training", "main_job", "app_run"]

for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"], check=True)
