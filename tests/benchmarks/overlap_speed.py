"""`near` against MinHash LSH on one file, and what admission costs at scale."""

import random
import re
import threading
import time
from functools import partial

import orjson
import psutil
from loky import ProcessPoolExecutor

from kiln_workbench.core.overlap.content import content_pairs
from kiln_workbench.core.overlap.prompts import texts_of
from tests.benchmarks.corpus import rows
from tests.benchmarks.overlap_chunks import load
from tests.core.overlap_cases import INSTRUCTION, Example, as_example, chat, with_words_changed

EXAMPLES = 10_000
EACH_PLANT = 500
PERMUTATIONS, BANDS, JACCARD = 128, 32, 0.5
PLANTS = {
    "one word changed": lambda text, rng: with_words_changed(text, 1, rng),
    "a tenth changed": lambda text, rng: with_words_changed(text, round(len(text.split()) / 10), rng),
    "inside an instruction": lambda text, rng: f"{INSTRUCTION}\n{text}",
}


def prepared(folder, count):
    """The chunks of a file, a suite, and the (example, row) pairs planted in it by each kind of change."""
    path, rng = folder / f"{count}.jsonl", random.Random(0)
    chunks, suite, sources, start, first = [], [], {}, 0, 0
    with path.open("wb") as file:
        for number, row in enumerate(rows(count + EXAMPLES, 1)):
            if number >= count:
                suite.append(as_example(row))
                continue
            file.write(orjson.dumps(row) + b"\n")
            if number % (count // 5000) == 0 and len(asked := texts_of(row["messages"], "user")) == 1:
                sources[number] = asked[0]
            if file.tell() - start > 2_000_000 or number == count - 1:
                chunks.append(partial(load, path, start, file.tell(), first))
                start, first = file.tell(), number + 1
    planted = {name: set() for name in PLANTS}
    for example, number in enumerate(rng.sample(sorted(sources), EACH_PLANT * len(PLANTS))):
        name = list(PLANTS)[example % len(PLANTS)]
        suite[example] = Example(chat(PLANTS[name](sources[number], rng))["messages"])
        planted[name].add((example, number))
    return chunks, suite, planted


def shingles(messages):
    words = re.findall(r"\w+", " ".join(texts_of(messages, "user")).lower())
    return list(map(" ".join, zip(words, words[1:], words[2:], strict=False)))


def with_workbench(chunks, suite, executor=None):
    return {pair[:2] for pair in content_pairs(chunks, suite, "near", executor=executor)}


def with_datasketch(chunks, suite, *, in_bulk):
    from datasketch import MinHash, MinHashLSH

    def one_by_one(sets, num_perm):
        for items in sets:
            sketch = MinHash(num_perm)
            sketch.update_batch(items)
            yield sketch

    def sketches(prompts):
        sets = ([*map(str.encode, shingles(prompt))] for prompt in prompts)
        return (MinHash.generator if in_bulk else one_by_one)(sets, num_perm=PERMUTATIONS)

    return _searched(MinHashLSH(JACCARD, PERMUTATIONS), sketches, chunks, suite)


def with_rensa(chunks, suite):
    from rensa import RMinHash, RMinHashLSH

    def sketches(prompts):
        for prompt in prompts:
            sketch = RMinHash(PERMUTATIONS, 1)
            sketch.update(shingles(prompt))
            yield sketch

    return _searched(RMinHashLSH(JACCARD, PERMUTATIONS, BANDS), sketches, chunks, suite)


def _searched(index, sketches, chunks, suite):
    """The suite is indexed and the rows are streamed past it. Every candidate counts as found, unverified."""
    for example, sketch in enumerate(sketches(example.messages for example in suite)):
        index.insert(example, sketch)
    prompts = (row["messages"] for chunk in chunks for _, row in chunk())
    return {(example, number) for number, sketch in enumerate(sketches(prompts)) for example in index.query(sketch)}


def speed(folder):
    chunks, suite, planted = prepared(folder, 100_000)
    recalls = [f"Recall, {name}" for name in PLANTS]
    yield ["100,000 rows, 10,000 examples", "Seconds", "Times the first", "Times the second", *recalls, "Clean flagged"]
    with ProcessPoolExecutor(2) as executor:
        searches = {
            "near, two workers": partial(with_workbench, executor=executor),
            "near, one process": with_workbench,
            "datasketch, a MinHash for each row": partial(with_datasketch, in_bulk=False),
            "datasketch, MinHash.generator": partial(with_datasketch, in_bulk=True),
            "rensa": with_rensa,
        }
        results = {}
        for name, search in searches.items():
            search(chunks[:2], suite[:1])  # start-up and imports are timed for nobody
            began = time.perf_counter()
            results[name] = search(chunks, suite), time.perf_counter() - began
    ours = [seconds for _, seconds in results.values()][:2]
    for name, (found, seconds) in results.items():
        recalls = [f"{len(found & pairs) / len(pairs):.1%}" for pairs in planted.values()]
        clean = {example for example, _ in found if example >= EACH_PLANT * len(PLANTS)}
        yield [name, f"{seconds:.1f}", *(f"{seconds / our:.1f}" for our in ours), *recalls, len(clean)]


def scale(folder):
    chunks, suite, _ = prepared(folder, 800_000)
    yield ["800,000 rows, 10,000 examples, two workers", "Seconds", "CPU µs a row", "Peak MB, all processes", "Pairs"]
    us = psutil.Process()

    def total(measure):
        return sum(map(measure, [us, *us.children()]))

    def watch(done, peaks):
        while not done.wait(0.05):
            peaks.append(total(lambda process: process.memory_info().rss))

    for level in "prompt", "near":
        with ProcessPoolExecutor(2) as executor:
            done, peaks = threading.Event(), []
            watcher = threading.Thread(target=watch, args=(done, peaks), daemon=True)
            watcher.start()
            began, used = time.perf_counter(), total(lambda process: sum(process.cpu_times()[:2]))
            found = content_pairs(chunks, suite, level, executor=executor)
            seconds, used = time.perf_counter() - began, total(lambda process: sum(process.cpu_times()[:2])) - used
            done.set()
            watcher.join()
        yield [level, f"{seconds:.1f}", f"{used / 0.8:.0f}", max(peaks) // 10**6, len(found)]
