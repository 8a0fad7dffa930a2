"""A workspace's suites."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from kiln_workbench.api.suite import Suite
from kiln_workbench.api.synthesis import mean_reward, no_examples, parse_request
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Progress
from kiln_workbench.core.suite import SuiteDefinition
from kiln_workbench.core.synthesis import synthesize
from kiln_workbench.importers.options import ImportOptions, Source
from kiln_workbench.importers.reading import default_name
from kiln_workbench.store.ingest import ingest
from kiln_workbench.store.scratch import scratch
from kiln_workbench.store.suites import StoredSuite, SuiteStore
from kiln_workbench.views import html

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench


class Suites:
    def __init__(self, wb: Workbench) -> None:
        self._wb, self.store = wb, SuiteStore(wb.root)

    def create(
        self,
        name: str | None,
        source: Source,
        *,
        filename: str | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> Suite:
        """Imports a benchmark whole, so example i is row i + 1.

        It takes the sources and reading options of `datasets.create`, and the keywords of `synthesize`.
        """
        reading = ImportOptions.parse(
            {name: options.pop(name) for name in ImportOptions.model_fields if name in options}
        )
        request, functions = parse_request(options | {"suite_name": name or default_name(source, filename)})
        if not request.force:
            self.store.require_free(request.suite_name, "eval_suite_exists")
        with scratch(self._wb.root) as folder:
            corpus, _, report = ingest(
                source, reading, folder / "rows", self._wb.compute, filename=filename, progress=progress
            )
            rows = ((row, {"row_number": number}) for number, row in enumerate(corpus.rows(corpus.everything), 1))
            definition, stats, left_out = synthesize(rows, request, dataset=None, mean_reward=mean_reward(corpus))
        if definition is None:
            raise no_examples(report.source, stats)
        definition.description = "\n".join(filter(None, [request.description, f"Imported {report.summary}."]))
        stored = StoredSuite.of(definition, stats=stats, left_out=left_out, pickled_functions=functions)
        self.store.save(stored, request.force)
        return Suite(self._wb, stored)

    def register(self, definition: SuiteDefinition | Mapping[str, Any], *, force: bool = False) -> Suite:
        """Stores a suite that is written out in full, in Kiln's form."""
        stored = StoredSuite.of(SuiteDefinition.parse(definition))
        self.store.save(stored, force)
        return Suite(self._wb, stored)

    def delete(self, name: str) -> None:
        """Jobs that used it keep their own copy."""
        self.store.delete(name)

    def names(self) -> list[str]:
        return self.store.names()

    def __getitem__(self, name: str) -> Suite:
        return Suite(self._wb, self.store.get(name))

    def __contains__(self, name: object) -> bool:
        return name in self.names()

    def __iter__(self) -> Iterator[Suite]:
        """Newest first. One that is damaged is left out here, and says so when asked for by name."""
        suites = []
        for name in self.names():
            with suppress(WorkbenchError):
                suites.append(self[name])
        return iter(sorted(suites, key=lambda suite: suite.stored.created_at, reverse=True))

    def __len__(self) -> int:
        return len(self.names())

    def __repr__(self) -> str:
        return f"<Suites: {', '.join(self.names()) or 'none'}>"

    def _repr_html_(self) -> str:
        rows = [(suite.name, len(suite), suite.dataset, html.badge(suite.source_split or "imported")) for suite in self]
        empty = html.empty("No suites yet", 'Make one with dataset.synthesize("name").')
        return html.styled(html.table(["Suite", "Examples", "Dataset", "Source"], rows) if rows else empty)
