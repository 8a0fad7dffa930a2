"""A workspace's datasets."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kiln_workbench.api.dataset import Dataset
from kiln_workbench.core.annotations import Annotations
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.manifest import DEFAULT_CONFIG, SPLIT_FIELDS, Manifest, SplitPolicy, changed_split
from kiln_workbench.core.pins import OPTIMIZE_PERCENTS, checked_label
from kiln_workbench.core.rows import Progress
from kiln_workbench.importers.options import ImportOptions, Source
from kiln_workbench.importers.reading import ImportPreview, default_name, preview
from kiln_workbench.sample import SAMPLE_NAME, SAMPLE_SPLIT, sample_path
from kiln_workbench.store.dataset_folder import DatasetFolder, dataset_names
from kiln_workbench.store.ingest import ingest
from kiln_workbench.store.state import State
from kiln_workbench.views import html

if TYPE_CHECKING:
    import pandas as pd

    from kiln_workbench.api.workbench import Workbench


class Datasets:
    def __init__(self, wb: Workbench) -> None:
        self._wb = wb
        self._folders: dict[str, DatasetFolder] = {}

    def create(
        self,
        name: str | None = None,
        source: Source | None = None,
        *,
        description: str | None = None,
        label: str | None = None,
        origin: dict[str, Any] | None = None,
        filename: str | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Dataset:
        """Imports a path, DataFrame, Hugging Face dataset or iterable of dicts. With no name, it takes the file's.

        `options` are those of `resplit`, and how to read the source: `format`, `columns`, `template`,
        `invalid_row_policy`... `filename` stands in for the name of a temporary file.
        """
        if source is None and isinstance(name, str | os.PathLike) and Path(name).suffix:
            name, source = None, name
        if source is None:
            raise WorkbenchError("dataset_invalid", "No source was given.", 'Call create("name", "data.jsonl").')
        unnamed = name is None or (isinstance(name, str) and not name.strip())
        folder = self._folder((default_name(source, filename) if unnamed else name) or "")
        settings, pin = {field: options.pop(field) for field in SPLIT_FIELDS if field in options}, checked_label(label)
        if pin == "optimize" and not settings.keys() & {"train_percent", "validation_percent"}:
            # As settings and not as pins, these percentages can be changed later by the sliders.
            pin, settings["train_percent"], settings["validation_percent"] = None, *OPTIMIZE_PERCENTS[:2]
        config, policy = changed_split(DEFAULT_CONFIG, SplitPolicy(), settings)
        reading, dataset = ImportOptions.parse(options), Dataset(self._wb, folder)

        def plan(path: Path) -> tuple[State, str]:
            corpus, tags, report = ingest(source, reading, path, folder.compute, filename=filename, progress=progress)
            described = {"description": str(description or "").strip() or None, "origin": origin}
            manifest = Manifest.parse(
                {"format": corpus.format, "split_config": config, "split_policy": policy, **described}
            )
            state = State(manifest, corpus, Annotations.fresh(tags, pin, (origin or {}).get("source", report.source)))
            state.check_stratifiable(policy.stratify_by)
            dataset.import_report = report
            return state, f"Imported {report.summary}"

        folder.create(plan)
        self._folders[folder.name] = folder
        return dataset

    def create_sample(self, name: str = SAMPLE_NAME) -> Dataset:
        description = "Model-written support requests for an invented shop, each with its intent."
        settings: dict[str, Any] = SAMPLE_SPLIT
        return self.create(name, sample_path(), description=description, **settings)

    def preview(self, source: Source, *, filename: str | None = None, **options: Any) -> ImportPreview:
        """How a source would be read, judging by its first rows. Nothing is written."""
        return preview(source, ImportOptions.parse(options), label=filename)

    def delete(self, name: str) -> None:
        self._folder(name).delete()
        self._folders.pop(name, None)

    def names(self) -> list[str]:
        return dataset_names(self._wb.root)

    def survey(self) -> tuple[list[Manifest], dict[str, WorkbenchError]]:
        """The manifests, latest update first, and why any other dataset does not open."""
        manifests, damaged = [], {}
        for name in self.names():
            try:
                manifests.append(DatasetFolder(self._wb.root, name, self._wb.compute).current().manifest)
            except WorkbenchError as error:
                if error.code != "dataset_not_found":
                    damaged[name] = error
        return sorted(manifests, key=lambda manifest: manifest.updated_at, reverse=True), damaged

    def __getitem__(self, name: str) -> Dataset:
        folder = self._folder(name)
        folder.current()
        self._folders[folder.name] = folder
        return Dataset(self._wb, folder)

    def __contains__(self, name: object) -> bool:
        return name in self.names()

    def __iter__(self) -> Iterator[Dataset]:
        return (Dataset(self._wb, self._folder(manifest.name)) for manifest in self.survey()[0])

    def __len__(self) -> int:
        return len(self.names())

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(map(_listing, self.survey()[0]), columns=_LISTED)

    def __repr__(self) -> str:
        return f"<Datasets: {', '.join(self.names()) or 'none'}>"

    def _repr_html_(self) -> str:
        manifests, damaged = self.survey()
        empty = html.empty("No datasets yet", 'Import one with wb.datasets.create("name", "data.jsonl").')
        listed = html.table(_LISTED, map(_listing, manifests)) if manifests else empty
        return html.styled(listed, map(html.error, damaged.values()))

    def _folder(self, name: str) -> DatasetFolder:
        """The same one each time, since it remembers what it has loaded."""
        folder = DatasetFolder(self._wb.root, name, self._wb.compute)
        known = self._folders.get(folder.name)
        return known if known and known.name == folder.name else folder


_LISTED = ["name", "format", "rows", "train", "validation", "holdout", "creator", "updated_at"]


def _listing(manifest: Manifest) -> list[object]:
    counts = dict(manifest.split_counts).values()
    return [manifest.name, manifest.format, manifest.num_rows, *counts, manifest.creator, manifest.updated_at[:19]]
