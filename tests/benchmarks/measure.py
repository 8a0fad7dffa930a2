"""Timing, peak memory and tables, for the benchmarks."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median

import psutil

from tests.benchmarks import corpus

PROJECT = Path(__file__).parents[2]
SHARED = PROJECT.parent / "shared"
CACHE = Path.home() / ".cache" / "kiln-workbench" / "benchmarks"


def corpus_file(rows, seed=1):
    path = CACHE / f"rows-{rows}-{seed}.jsonl"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with (draft := path.with_suffix(".draft")).open("wb") as file:
            corpus.write(file, rows, seed)
        draft.replace(path)
    return path


def seconds(work, repeats=1):
    """The median. `work` is given the number of the repeat."""
    taken = []
    for repeat in range(repeats):
        start = time.perf_counter()
        work(repeat)
        taken.append(time.perf_counter() - start)
    return median(taken)


def run(*command, **options):
    """Returns what the command printed, its seconds, and the peak megabytes of all its processes together."""
    os.sync()  # so that it does not pay for an earlier command's writes
    start, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, cwd=PROJECT, **options) as process:
        while True:
            try:
                printed, _ = process.communicate(timeout=0.25)
                break
            except subprocess.TimeoutExpired:
                peak = max(peak, _resident(process))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return printed, time.perf_counter() - start, peak / 1e6


def _resident(process):
    try:
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    except psutil.Error:
        return 0


def shown(duration):
    return f"{duration:.2f} s" if duration >= 0.5 else f"{duration * 1000:.{0 if duration >= 0.01 else 1}f} ms"


def print_table(header, rows):
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
