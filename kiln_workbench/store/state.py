"""A dataset's rows, annotations and settings, and the split that follows from them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.annotations import Annotations
from kiln_workbench.core.column import Column
from kiln_workbench.core.components import Components
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.manifest import Manifest, SplitPolicy
from kiln_workbench.core.pins import Partitions, Pins, earliest
from kiln_workbench.core.rows import Level
from kiln_workbench.core.splitting import Splitter, seeded_hashes
from kiln_workbench.core.stratify import NO_LABEL, label_of
from kiln_workbench.store.corpus import Corpus

_SEEDS_REMEMBERED = 4


@dataclass(frozen=True)
class State:
    """Of `manifest`, only the settings need be current; the counts and digests are worked out when it is written."""

    manifest: Manifest
    corpus: Corpus
    annotations: Annotations
    _splitters: dict[tuple[int, SplitPolicy], Splitter] = field(default_factory=dict, init=False, compare=False)

    @property
    def link(self) -> Level:
        return self.manifest.split_policy.link

    @property
    def components(self) -> Components:
        return self.corpus.components(self.link)

    def with_settings(self, **fields: Any) -> State:
        return replace(self, manifest=self.manifest.model_copy(update=fields))

    def splitter(self, seed: int, policy: SplitPolicy, checked: bool = False) -> Splitter:
        if (found := self._splitters.get((seed, policy))) is None:
            self.check_stratifiable(policy.stratify_by if checked else None)
            components = self.corpus.components(policy.link)
            found = Splitter(
                components,
                seeded_hashes(components.keys(self.corpus.index), seed),
                Pins.of(components, self.annotations.labels),
                self.strata(policy.stratify_by)[0] if policy.stratify_by else None,
            )
            if len(self._splitters) >= _SEEDS_REMEMBERED:
                self._splitters.clear()
            self._splitters[seed, policy] = found
        return found

    def strata(self, by: str) -> tuple[NDArray[np.int32], list[str]]:
        """Each row's label, as a code into the sorted labels."""
        if by == "tag":
            tags = self.annotations.tags
            labels = Column(tags.codes + 1, [label_of({}, by, each) for each in ((), *tags.values)])
        else:
            labels = self.corpus.labels(by)
        names = sorted(set(labels.used()))
        code_of = {name: code for code, name in enumerate(names)}
        return np.array([code_of.get(value, 0) for value in labels.values], np.int32)[labels.codes], names

    def check_stratifiable(self, by: str | None) -> None:
        if by and self.strata(by)[1] == [NO_LABEL]:
            raise WorkbenchError(
                "dataset_invalid",
                f"No row has a value for {by!r} to stratify by.",
                'Use "output", "reward", "tag", or the name of a metadata field.',
            )

    def holding(self, wanted: Partitions) -> State:
        """With the automatic pins that keep rows where they are wanted. Tied rows go to the earliest of these."""
        config = self.manifest.split_config
        splitter = self.splitter(config.seed, self.manifest.split_policy)
        holds = splitter.holds_for(config.percents, earliest(self.components, wanted))
        held = replace(self, annotations=self.annotations.holding(holds[self.components.of_row]))
        held._splitters.update(self._splitters)
        return held

    def assign(self) -> Partitions:
        """Each row's partition."""
        config, components = self.manifest.split_config, self.components
        held = earliest(components, self.annotations.held_partitions())
        return self.splitter(config.seed, self.manifest.split_policy).assign(config.percents, held)[components.of_row]
