"""The list of a workspace's datasets."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.manifest import Manifest
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.fields import local_time

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench

_COLUMNS = [
    kit.Column("name", "Name"),
    kit.Column("format", "Format", "code", 102),
    kit.Column("rows", "Rows", "number", 82),
    kit.Column("counts", "Train, validation, holdout", "counts", 236),
    kit.Column("tokens", "Tokens", "number", 104),
    kit.Column("creator", "Creator", width=84),
    kit.Column("adapters", "Adapters", "badge", 112),
    kit.Column("updated", "Updated", width=134),
]


class DatasetList(kit.Panel):
    def __init__(self, wb: Workbench, on_open: Callable[[str], object]) -> None:
        super().__init__()
        self._wb = wb
        self.manifests: list[Manifest] = []
        self.damaged: dict[str, WorkbenchError] = {}
        self._tokens: dict[tuple[str, str], str] = {}
        self.grid = kit.Grid(_COLUMNS, self._fetch, key="name", on_open=lambda row: on_open(row["name"]), page_size=5)
        self.set_body(self.grid)

    @property
    def names(self) -> list[str]:
        return [*(manifest.name for manifest in self.manifests), *self.damaged]

    def set(self, manifests: list[Manifest], damaged: dict[str, WorkbenchError]) -> None:
        self.manifests, self.damaged = manifests, damaged
        self.grid.reload(keep_place=True)

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, object]], int]:
        manifests, model = self.manifests, self._wb.base_model
        page = manifests[offset : offset + limit]
        if any((manifest.corpus_sha256, model) not in self._tokens for manifest in page):
            self.run(lambda _: self._count_tokens(page, model), key="tokens")
        damaged = list(self.damaged)[max(offset - len(manifests), 0) :][: limit - len(page)]
        rows = [self._row(manifest, model) for manifest in page]
        rows += [{"name": name, "format": "damaged"} for name in damaged]
        return rows, len(manifests) + len(self.damaged)

    def _row(self, manifest: Manifest, model: str) -> dict[str, object]:
        return {
            "name": manifest.name,
            "format": manifest.format,
            "rows": manifest.num_rows,
            "counts": list(dict(manifest.split_counts).values()),
            "tokens": self._tokens.get((manifest.corpus_sha256, model), "…"),
            "creator": manifest.creator,
            "adapters": [adapter.name for adapter in self._wb.adapters.trained_on(manifest.name)],
            "updated": local_time(manifest.updated_at),
        }

    def _count_tokens(self, manifests: list[Manifest], model: str) -> None:
        for manifest in manifests:
            if (key := (manifest.corpus_sha256, model)) not in self._tokens:
                try:
                    self._tokens[key] = str(self._wb.datasets[manifest.name].count_tokens()).replace("about ", "≈")
                except WorkbenchError:  # with no tokenizer at hand, the rest of the list is still of use
                    self._tokens[key] = "–"
        self.grid.reload(keep_place=True)
