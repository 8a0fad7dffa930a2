"""Registering a file, against its peers: python -m tests.benchmarks.register [ROWS...]

Every contender starts in a new process. The clock runs from after its imports until its files are written, so ours
includes starting its worker processes. Each figure is the median of three runs, or one run at a million rows.
"""

import importlib.util
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests.benchmarks.measure import SHARED, corpus_file, print_table, run, seconds, shown

PLAIN = SHARED / "tools" / "plain_split.py"


def plain(source, folder):
    specification = importlib.util.spec_from_file_location("plain_split", PLAIN)
    specification.loader.exec_module(module := importlib.util.module_from_spec(specification))
    return lambda _: module.main(source, "d", 0, 80, 10, folder)


def hugging_face(source, folder):
    os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1")
    import datasets
    from sklearn.model_selection import GroupShuffleSplit

    def split(_):
        rows = datasets.load_dataset("json", data_files=str(source), split="train", cache_dir=str(folder))
        ids = zip(rows["group_id"][:], rows["metadata"][:], strict=True)
        groups = [group or about.get("session_id") or f"row {at}" for at, (group, about) in enumerate(ids)]
        train, rest = next(GroupShuffleSplit(1, train_size=0.8, random_state=0).split(groups, groups=groups))
        halves = next(
            GroupShuffleSplit(1, train_size=0.5, random_state=0).split(rest, groups=[groups[i] for i in rest])
        )
        for name, chosen in {"train": train, "validation": rest[halves[0]], "holdout": rest[halves[1]]}.items():
            rows.select(chosen).to_json(folder / f"{name}.jsonl")

    return split


def ours(link):
    def prepare(source, folder):
        from kiln_workbench import Workbench

        return lambda _: Workbench(folder).datasets.create("d", source, link=link)

    return prepare


CONTENDERS = {"plain": plain, "declared": ours("declared"), "datasets": hugging_face, "default": ours("prompt")}


def timed(name, source):
    with tempfile.TemporaryDirectory() as folder:
        printed, _, megabytes = run(sys.executable, "-m", __spec__.name, "--one", name, source, folder)
    return float(printed.split()[-1]), megabytes


def results(rows):
    names = [name for name in CONTENDERS if name != "plain" or PLAIN.exists()]
    rounds = [{name: timed(name, corpus_file(rows)) for name in names} for _ in range(1 if rows >= 10**6 else 3)]
    took = {name: median(each[name][0] for each in rounds) for name in names}
    cells = [f"{rows:,}"]
    for peer, name in (("plain", "declared"), ("datasets", "default")):
        ratio = f"{took[peer] / took[name]:.1f}×" if peer in took else "not run"
        cells += [shown(took[peer]) if peer in took else "not run", shown(took[name]), ratio]
    return [*cells, f"{max(each['default'][1] for each in rounds):.0f} MB"]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(seconds(CONTENDERS[sys.argv[2]](*map(Path, sys.argv[3:]))))
    else:
        header = [
            "Rows",
            "Plain script",
            "Ours, `declared`",
            "Ratio",
            "HF datasets",
            "Ours, default",
            "Ratio",
            "Our peak",
        ]
        print_table(header, map(results, [int(rows) for rows in sys.argv[1:]] or [1000, 100_000, 1_000_000]))
