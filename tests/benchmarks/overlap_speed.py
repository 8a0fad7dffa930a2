"""`near` against MinHash LSH on one file, and what admission costs at scale."""

import random
import re
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from itertools import islice

import orjson
import psutil

from kiln_workbench import Workbench
from kiln_workbench.core.overlap.prompts import texts_of
from tests.benchmarks.corpus import rows
from tests.core.overlap_cases import INSTRUCTION, chat, with_words_changed

EXAMPLES = 10_000
EACH_PLANT = 500
PERMUTATIONS, BANDS, JACCARD = 128, 32, 0.5
PLANTS = {
    "one word changed": lambda text, rng: with_words_changed(text, 1, rng),
    "a tenth changed": lambda text, rng: with_words_changed(text, round(len(text.split()) / 10), rng),
    "inside an instruction": lambda text, rng: f"{INSTRUCTION}\n{text}",
}


def prepared(folder, count):
    """Writes the rows' file and the suite's. Gives the (example, row number) pairs planted by each kind of change."""
    rng, made, sources = random.Random(0), rows(count + EXAMPLES, 1), {}
    with (folder / "rows.jsonl").open("wb") as file:
        for number, row in enumerate(islice(made, count), 1):
            file.write(orjson.dumps(row) + b"\n")
            if number % (count // 5000) == 0 and len(asked := texts_of(row["messages"], "user")) == 1:
                sources[number] = asked[0]
    suite, planted = [{"messages": row["messages"]} for row in made], {name: set() for name in PLANTS}
    for example, number in enumerate(rng.sample(sorted(sources), EACH_PLANT * len(PLANTS))):
        name = list(PLANTS)[example % len(PLANTS)]
        suite[example] = chat(PLANTS[name](sources[number], rng), "Yes.")
        planted[name].add((example, number))
    Workbench(folder / "workspace").suites.create("suite", suite)
    return planted


def shingles(messages):
    words = re.findall(r"\w+", " ".join(texts_of(messages, "user")).lower())
    return list(map(" ".join, zip(words, words[1:], words[2:], strict=False)))


def with_workbench(dataset, suite):
    return {pair[:2] for pair in dataset.check_overlap(suite, split=None).pairs}


def with_datasketch(path, suite, *, in_bulk):
    from datasketch import MinHash, MinHashLSH

    def one_by_one(sets, num_perm):
        for items in sets:
            sketch = MinHash(num_perm)
            sketch.update_batch(items)
            yield sketch

    def sketches(prompts):
        sets = ([*map(str.encode, shingles(prompt))] for prompt in prompts)
        return (MinHash.generator if in_bulk else one_by_one)(sets, num_perm=PERMUTATIONS)

    return _searched(MinHashLSH(JACCARD, PERMUTATIONS), sketches, path, suite)


def with_rensa(path, suite):
    from rensa import RMinHash, RMinHashLSH

    def sketches(prompts):
        for prompt in prompts:
            sketch = RMinHash(PERMUTATIONS, 1)
            sketch.update(shingles(prompt))
            yield sketch

    return _searched(RMinHashLSH(JACCARD, PERMUTATIONS, BANDS), sketches, path, suite)


def _searched(index, sketches, path, suite):
    """The suite is indexed and the rows are streamed past it. Every candidate counts as found, unverified."""
    for example, sketch in enumerate(sketches(example.messages for example in suite.examples)):
        index.insert(example, sketch)
    with path.open("rb") as file:
        found = map(index.query, sketches(orjson.loads(line)["messages"] for line in file))
        return {(example, number) for number, examples in enumerate(found, 1) for example in examples}


def cpu_seconds():
    us = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [us, *us.children()])


def speed(folder):
    planted, path, wb = prepared(folder, 100_000), folder / "rows.jsonl", Workbench(folder / "workspace")
    dataset, suite = wb.datasets.create("rows", path), wb.suites["suite"]
    import datasketch  # noqa: F401 - its import is not timed, though our first call pays for those of our workers

    searches = {
        "check_overlap, first call": partial(with_workbench, dataset),
        "check_overlap, again": partial(with_workbench, dataset),
        "datasketch, a MinHash for each row": partial(with_datasketch, path, in_bulk=False),
        "datasketch, MinHash.generator": partial(with_datasketch, path, in_bulk=True),
        "rensa": partial(with_rensa, path),
    }
    recalls, ours = [f"Recall, {name}" for name in PLANTS], None
    yield ["100,000 rows, 10,000 examples", "Seconds", "Times ours", "CPU seconds", *recalls, "Clean flagged"]
    for name, search in searches.items():
        began, used = time.perf_counter(), cpu_seconds()
        found = search(suite)
        seconds, used = time.perf_counter() - began, cpu_seconds() - used
        ours = ours or seconds
        recalls = [f"{len(found & pairs) / len(pairs):.1%}" for pairs in planted.values()]
        clean = {example for example, _ in found if example >= EACH_PLANT * len(PLANTS)}
        yield [name, f"{seconds:.1f}", f"{seconds / ours:.1f}", f"{used:.1f}", *recalls, len(clean)]


def scale(folder, count=1_000_000):
    """Each step is a new process, so that its memory is its own. Train is about 80% of the rows."""
    prepared(folder, count)
    steps = {
        "Register": 'wb.datasets.create("rows", "rows.jsonl")',
        "Check train at prompt": 'wb.datasets["rows"].check_overlap("suite", level="prompt")',
        "Check train at near": 'wb.datasets["rows"].check_overlap("suite", level="near")',
        "Split all rows at near": 'wb.datasets["rows"].preview_split(link="near").counts',
    }
    yield [f"{count:,} rows, {EXAMPLES:,} examples", "Seconds", "Times registering", "Peak MB, all processes"]
    registering = None
    for name, step in steps.items():
        seconds, peak = _watched(f'from kiln_workbench import Workbench; wb = Workbench("workspace"); {step}', folder)
        registering = registering or seconds
        yield [name, f"{seconds:.1f}", f"{seconds / registering:.1f}", peak // 10**6]


def _watched(code, folder):
    began, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-c", code], cwd=folder)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, code)
    return time.perf_counter() - began, peak
