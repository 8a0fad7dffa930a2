"""Each feature from Python, the command line and HTTP: python -m tests.benchmarks.features [ROWS...]

Each size runs in a process of its own. Banking77's training file is added where the public data is present.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from kiln_workbench import Workbench
from tests.benchmarks.measure import SHARED, corpus_file, print_table, run, seconds, shown

COMMAND = Path(sys.executable).with_name("kiln-workbench")
SUITE_EXAMPLES = 10_000


def python_steps(root, source, extra, export):
    wb, state = Workbench(root), {}

    def opened(_):
        state["dataset"] = dataset = Workbench(root).datasets["d"]
        dataset.item(1)

    def page(repeat):
        state["dataset"].items(state["dataset"].find(split="holdout")[repeat : repeat + 50])

    def admit(level):
        return lambda _: wb.admit(dataset="d", post_eval={"suite": "s", "overlap": level})

    yield "register", lambda _: wb.datasets.create("d", source), 1
    yield "open", opened, 3
    dataset = state["dataset"]
    yield "a page of 50 rows", page, 5
    yield "search", lambda _: dataset.find(text="refund"), 1
    yield "preview, new seed", lambda repeat: dataset.preview_split(seed=repeat + 1), 3
    yield "preview, new percentages", lambda repeat: dataset.preview_split(seed=3, train_percent=50 + repeat), 9
    yield "synthesize", lambda _: dataset.synthesize("s", sampling={"max_examples": SUITE_EXAMPLES}), 1
    wb.admit(dataset="d", post_eval={"suite": "s", "data_scope": "train-set-eval"})  # loads the suite and tokenizer
    yield "admit at `prompt`", admit("prompt"), 1
    yield "admit at `near`", admit("near"), 1
    yield "resplit", lambda _: dataset.resplit(seed=7), 1
    yield "append 100 rows", lambda _: dataset.append(extra), 1
    yield "edit a row", lambda _: dataset.edit(5, output="changed"), 1
    yield "tag 100 rows", lambda _: dataset.tag(range(1, 101), "seen"), 1
    yield "export holdout", lambda _: dataset.export(export, split="holdout"), 1
    dataset.delete()


def command_steps(root, source, extra, export):
    def command(*words):
        return lambda _: subprocess.run([COMMAND, "--workspace", root, *words], check=True, capture_output=True)

    yield "`--help`", command("--help"), 3
    yield "`import`", command("import", source, "--name", "d"), 1
    yield "`split`", command("split", "d", "--seed", "7"), 1
    yield "`export`, holdout", command("export", "d", export, "--split", "holdout"), 1
    yield "`check`, 100 examples", lambda _: subprocess.run([COMMAND, "check", source, extra], capture_output=True), 1
    Workbench(root).datasets.delete("d")


def http_steps(root, source, extra, export):
    with served(root) as url:

        def curl(path, *words):
            return lambda _: subprocess.run(["curl", "-fsS", "-o", export, url + path, *words], check=True)

        settings = json.dumps({"seed": "7", "train_percent": 70, "validation_percent": 15})
        yield "upload", curl("/upload", "-F", "name=d", "-F", f"file=@{source}"), 1
        yield "GET manifest", curl("/d"), 5
        yield "GET 100 rows", curl("/d/rows"), 5
        yield "GET split", curl("/d/split"), 1
        yield "PUT split", curl("/d/split", "-X", "PUT", "-H", "content-type: application/json", "-d", settings), 1


@contextmanager
def served(root):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, quiet = f"http://127.0.0.1:{port}/v1/eval/datasets", subprocess.DEVNULL
    with subprocess.Popen(
        [COMMAND, "--workspace", root, "serve", "--port", str(port)], stdout=quiet, stderr=quiet
    ) as server:
        try:
            while server.poll() is None and subprocess.run(["curl", "-fs", url], stdout=quiet).returncode:
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()


FACES = {"Python": python_steps, "Command": command_steps, "HTTP": http_steps}


def one_face(face, source):
    with tempfile.TemporaryDirectory() as folder:
        with corpus_file(1000, seed=2).open("rb") as others:
            (extra := Path(folder, "extra.jsonl")).write_bytes(b"".join(islice(others, 100)))
        took = {}
        for name, work, repeats in FACES[face](Path(folder, "workspace"), source, extra, Path(folder, "out.jsonl")):
            os.sync()
            took[f"{face}: {name}"] = seconds(work, repeats)
    print(json.dumps(took))


def column(source):
    cells = {}
    for face in FACES:
        printed, _, megabytes = run(sys.executable, "-m", __spec__.name, "--one", face, source)
        cells |= {name: shown(took) for name, took in json.loads(printed).items()}
        cells[f"{face}: peak memory, all processes"] = f"{megabytes:.0f} MB"
    return cells


def main(sizes):
    sources = {f"{rows:,} rows": corpus_file(rows) for rows in sizes or [1000, 100_000, 1_000_000]}
    with tempfile.TemporaryDirectory() as folder:
        if not sizes and (real := SHARED / "data" / "banking77" / "train.csv").exists():
            dataset = Workbench(folder).datasets.create("d", real, columns={"input": "text", "output": "category"})
            sources["Banking77"] = dataset.path / "data.jsonl"
        columns = [column(source) for source in sources.values()]
    print_table(["", *sources], ([name, *(cells[name] for cells in columns)] for name in columns[0]))
    for line in ("import kiln_workbench", "from kiln_workbench import Workbench"):
        took = seconds(lambda _, line=line: subprocess.run([sys.executable, "-c", line], check=True), 5)
        print(f'\n`python -c "{line}"`: {shown(took)}')


if __name__ == "__main__":
    one_face(sys.argv[2], Path(sys.argv[3])) if sys.argv[1:2] == ["--one"] else main(list(map(int, sys.argv[1:])))
