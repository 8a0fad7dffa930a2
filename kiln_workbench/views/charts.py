"""Charts from plain data. This module loads matplotlib, so import it late."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from kiln_workbench.core.rows import PARTITIONS
from kiln_workbench.views.figure import GREY, Chart, add_legend, draw, finish, new_axes, short, snapshot
from kiln_workbench.views.theme import COLOURS

Points = Sequence[tuple[float, float]]

_SERIES = (COLOURS["accent"], COLOURS["good"], "#7f72d8", GREY, "#2aa6b8", "#a58a5c")
_SIZE_BANDS = {"1": 1, "2": 2, "3–5": 3, "6–10": 6, "11–100": 11, "101–1k": 101, "over 1k": 1001}
MOST_LABELS = 20


class Accuracy(NamedTuple):
    """Shares from 0 to 1; `low` and `high` bound the interval."""

    name: str
    value: float
    low: float
    high: float


class SplitChart:
    """Requested against actual shares. Keep one and call `draw` again: only the bars and their labels are redrawn."""

    def __init__(self, width: int = 560) -> None:
        self._lock = threading.Lock()
        self._axes = axes = new_axes(width, 170, grid="x")
        axes.set(xlim=(0, 1.7), ylim=(2.5, -0.5), xticks=np.linspace(0, 1, 5))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set_yticks(range(3), PARTITIONS)
        self._bars = axes.barh(range(3), 0, height=0.5, color=[COLOURS[name] for name in PARTITIONS])
        (self._marks,) = axes.plot([], [], "|", color=GREY, markersize=22, markeredgewidth=1.8)
        axes.plot([], [], "|", color=GREY, markersize=10, markeredgewidth=1.8, label="requested share of rows")
        self._labels = [axes.text(1.03, at, "", va="center") for at in range(3)]
        add_legend(axes)
        self._canvas = draw(axes)
        self._background = self._canvas.copy_from_bbox(axes.figure.bbox)  # type: ignore[no-untyped-call]

    def draw(self, counts: Sequence[int], train_percent: int, validation_percent: int) -> Chart:
        """`counts` are the rows in train, validation and holdout."""
        total = sum(counts)
        requested = [train_percent / 100, validation_percent / 100, (100 - train_percent - validation_percent) / 100]
        lines = [f"{n:,} ({share * total:,.0f} requested)" for n, share in zip(counts, requested, strict=True)]
        with self._lock:
            self._canvas.restore_region(self._background)  # type: ignore[no-untyped-call]
            for bar, label, count, line in zip(self._bars, self._labels, counts, lines, strict=True):
                bar.set_width(count / (total or 1))
                label.set_text(line)
            self._marks.set_data(requested, range(3))
            for artist in (*self._bars, self._marks, *self._labels):
                self._axes.draw_artist(artist)
            return snapshot(self._canvas, "; ".join(map(": ".join, zip(PARTITIONS, lines, strict=True))))


def component_sizes(sizes: Mapping[int, int], width: int = 480) -> Chart:
    """`sizes` maps a size to the number of components that have it. Bars count rows, so a giant one stands out."""
    bands = np.digitize(list(sizes), list(_SIZE_BANDS.values())) - 1
    rows = np.bincount(bands, [size * count for size, count in sizes.items()], len(_SIZE_BANDS))
    axes = new_axes(width, 210)
    bars = axes.bar(list(_SIZE_BANDS), rows, width=0.6, color=GREY, alpha=0.7)
    axes.bar_label(bars, [f"{count:,.0f}" if count else "" for count in rows], padding=3)
    axes.set(xlabel="Size of the row's component", ylabel="Rows", ylim=(0, max(rows.max(), 1) * 1.15))
    axes.yaxis.set(major_locator=MaxNLocator(4, integer=True), major_formatter=StrMethodFormatter("{x:,.0f}"))
    return finish(axes, "Rows by the size of their component")


def lengths(by_partition: Mapping[str, Sequence[int]], unit: str = "Characters", width: int = 480) -> Chart:
    """Each partition as shares of itself, so that a small one can be compared. The last bin holds the longest 1%."""
    found = {name: np.asarray(values) for name, values in by_partition.items() if len(values)}
    axes = new_axes(width, 210)
    if found:
        every = np.concatenate(list(found.values()))
        low, high = int(every.min()), int(np.percentile(every, 99))
        step = (high - low) // 24 + 1
        edges = np.arange(low, high + step + 1, step)
        for name, values in found.items():
            shares = np.histogram(np.minimum(values, high), edges)[0] / len(values)
            axes.stairs(shares, edges, color=COLOURS[name], linewidth=1.5, label=name)
            axes.stairs(shares, edges, color=COLOURS[name], fill=True, alpha=0.08)
        add_legend(axes)
    axes.set(xlabel=f"{unit} in a row", ylabel="Share of partition")
    axes.xaxis.set(major_locator=MaxNLocator(6, integer=True), major_formatter=StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set(major_locator=MaxNLocator(4, steps=[1, 2, 5]), major_formatter=PercentFormatter(1, decimals=0))
    return finish(axes, "Row lengths by partition")


def label_balance(counts: Mapping[str, Mapping[str, int]], width: int = 620, num_labels: int = 0) -> Chart:
    """`counts[label][partition]` rows, a bar for each of the commonest labels. Give `num_labels` if there are more."""
    totals = Counter({label: sum(each.values()) for label, each in counts.items()})
    labels = [label for label, _ in totals.most_common(MOST_LABELS)]
    axes = new_axes(width, 80 + 22 * len(labels), grid=None)
    left = np.zeros(len(labels))
    for name in PARTITIONS:
        shares = [counts[label].get(name, 0) / (totals[label] or 1) for label in labels]
        axes.barh(range(len(labels)), shares, 0.6, left, color=COLOURS[name], label=name)
        left += shares
    axes.set_yticks(range(len(labels)), [f"{short(label)}  ({totals[label]:,})" for label in labels])
    axes.set(xlim=(0, 1), ylim=(len(labels) - 0.5, -0.6))
    if (num_labels := max(num_labels, len(counts))) > len(labels):
        axes.set_xlabel(f"The {len(labels)} commonest of {num_labels:,} labels")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    add_legend(axes)
    return finish(axes, "Each label's rows by partition")


def loss_curves(
    train: Mapping[str, Points], validation: Mapping[str, Points] | None = None, width: int = 620, height: int = 230
) -> Chart:
    """Each maps a job's name to (step, loss) points. One job has the partitions' colours; several have one each."""
    axes, names, alone = new_axes(width, height), [], len(train) == 1
    for (job, points), colour in zip(train.items(), cycle(_SERIES)):
        held_out = (validation or {}).get(job, ())
        for partition, curve, style in (("train", points, "-"), ("validation", held_out, "o--")):
            if curve:
                steps, losses = zip(*curve, strict=True)
                shade = COLOURS[partition] if alone else colour
                axes.plot(steps, losses, style if len(curve) > 1 else "o", color=shade, lw=1.5, ms=4, label=partition)
                names.append(partition if alone else f"{short(job, 18)}, {partition}")
    if names:
        add_legend(axes, names)
    axes.set(xlabel="Step", ylabel="Loss")
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    return finish(axes, "Loss by step")


def accuracies(results: Sequence[Accuracy], threshold: float | None = None, width: int = 620) -> Chart:
    """Of several results, the first is drawn in grey, as the baseline."""
    axes = new_axes(width, 60 + 42 * len(results), grid="x")
    for at, (_, value, low, high) in enumerate(results):
        colour = GREY if at == 0 and len(results) > 1 else COLOURS["accent"]
        axes.plot([low, high], [at, at], color=colour, alpha=0.35, lw=7, solid_capstyle="butt")
        axes.plot(value, at, "o", color=colour, markersize=7, clip_on=False)
        axes.text(1.05, at, f"{value:.1%}  ({low:.0%} to {high:.0%})", va="center")
    if threshold is not None:
        axes.axvline(threshold, color=GREY, linestyle=(0, (3, 2)), linewidth=1.2)
        axes.text(threshold, -0.65, f"threshold {threshold * 100:g}%", ha="center", va="bottom")
    axes.set_yticks(range(len(results)), [short(result[0]) for result in results])
    axes.set(xlim=(-0.01, 1.01), ylim=(len(results) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return finish(axes, "; ".join(f"{name}: {value:.1%}" for name, value, _, _ in results))


def confusion_matrix(labels: Sequence[str], matrix: Sequence[Sequence[int]], width: int = 560) -> Chart:
    """`matrix[target][output]` examples. Of many labels, those in the most mistakes are shown."""
    counts = np.asarray(matrix).reshape(len(labels), len(labels))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    kept = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_LABELS])
    axes = new_axes(width, 150 + 26 * len(kept), grid=None)
    cells = np.full((len(kept), len(kept), 4), to_rgba(GREY, 0.07))
    for y, x in zip(*np.nonzero(counts[np.ix_(kept, kept)]), strict=True):
        share = shares[kept[y], kept[x]]
        # Opaque tints, so that one ink reads on every cell in both themes.
        cells[y, x] = 1 - (0.15 + 0.65 * share) * (1 - np.array(to_rgba(COLOURS["good" if x == y else "bad"])))
        axes.text(x, y, f"{counts[kept[y], kept[x]]:,}", ha="center", va="center", color="black", gid="coloured")
    edges, names = np.arange(len(kept) + 1) - 0.5, [short(labels[at], 22) for at in kept]
    axes.pcolormesh(edges, edges, cells)
    axes.invert_yaxis()
    axes.set_xticks(range(len(kept)), names, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(kept)), names)
    some = f" (the {len(kept)} most confused of {len(labels):,} labels)" if len(kept) < len(labels) else ""
    axes.set(xlabel=f"Output{some}", ylabel="Target")
    return finish(axes, "Confusion matrix of targets against outputs")
