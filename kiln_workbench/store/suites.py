"""Suites on disk: one file each."""

from __future__ import annotations

import base64
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import orjson
from pydantic import Field

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.overlap.sources import group_examples
from kiln_workbench.core.rows import Partition
from kiln_workbench.core.schema import Model, checked_name
from kiln_workbench.core.suite import SuiteDefinition
from kiln_workbench.core.synthesis_request import LeftOut, SynthesisStats
from kiln_workbench.store.files import check_version, locked, storage_errors, write_atomically

SUITE_VERSION = 1


class StoredSuite(Model):
    """`components[i]` is the observation that example i belongs to. An imported suite has no `dataset`."""

    error_code = "eval_invalid_request"

    version: int = SUITE_VERSION
    definition: SuiteDefinition
    components: list[int]
    dataset: str | None = None
    source_split: Partition | None = None
    stats: SynthesisStats | None = None
    left_out: list[LeftOut] = Field(default_factory=list)
    pickled_functions: dict[str, str] = Field(default_factory=dict)
    created_at: str = Field(default_factory=lambda: datetime.now(UTC).isoformat())

    @classmethod
    def of(cls, definition: SuiteDefinition, **more: Any) -> Self:
        if "components" not in more:
            more["components"] = group_examples(definition.examples)
        suite = cls(definition=definition, **more)
        for scorer in definition.scorers():
            if scorer.kind == "function" and scorer.name not in suite.pickled_functions:
                message = f"The scorer function {scorer.name!r} was not given."
                raise WorkbenchError(cls.error_code, message, "From Python, pass the function itself as `scorer`.")
        return suite

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with storage_errors():
                stored = orjson.loads(path.read_bytes())
            check_version(stored["version"], SUITE_VERSION, str(path))
        except (ValueError, LookupError, TypeError):
            raise WorkbenchError(cls.error_code, f"{path} is damaged.", "Make the suite again, with force.") from None
        return cls.parse(stored)

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json().encode())

    def functions(self) -> dict[str, Callable[..., Any]]:
        return {name: pickle.loads(base64.b64decode(text)) for name, text in self.pickled_functions.items()}


def pickled(function: Callable[..., Any]) -> str:
    """With its code, unless it is installed: the worker cannot import a notebook or the script beside it."""
    import cloudpickle

    module = inspect.getmodule(function)
    installed = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
    local = module and module.__name__ in sys.modules and not str(getattr(module, "__file__", "")).startswith(installed)
    try:
        if local:
            cloudpickle.register_pickle_by_value(module)
        return base64.b64encode(cloudpickle.dumps(function)).decode()
    except (pickle.PicklingError, TypeError) as error:
        message = f"The scorer cannot be stored: {error}."
        raise WorkbenchError("dataset_invalid", message, "Open files and connections inside the function.") from error
    finally:
        with suppress(ValueError):
            cloudpickle.unregister_pickle_by_value(module)


class SuiteStore:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._read: dict[Path, tuple[tuple[int, int], StoredSuite]] = {}

    def path(self, name: str) -> Path:
        return self._root / "suites" / f"{checked_name(name, 'eval_invalid_request')}.json"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._root.glob("suites/[!.]*.json"))

    def get(self, name: str) -> StoredSuite:
        path = self.path(name)
        try:
            status = path.stat()
        except FileNotFoundError:
            raise self._not_found(name) from None
        stamp, known = (status.st_ino, status.st_mtime_ns), self._read.get(path)
        if known is None or known[0] != stamp:
            known = self._read[path] = stamp, StoredSuite.read(path)
        return known[1]

    def require_free(self, name: str, code: str) -> None:
        if self.path(name).exists():
            raise WorkbenchError(code, f"A suite named {name!r} already exists.", "Choose another name, or use force.")

    def save(self, suite: StoredSuite, force: bool, exists_code: str = "eval_suite_exists") -> None:
        path = self.path(suite.definition.name)
        suite.definition.name = path.stem
        with locked(self._root / ".locks" / "suites"):
            if not force:
                self.require_free(path.stem, exists_code)
            suite.write(path)

    def delete(self, name: str) -> None:
        with storage_errors():
            try:
                self.path(name).unlink()
            except FileNotFoundError:
                raise self._not_found(name) from None

    def _not_found(self, name: str) -> WorkbenchError:
        known = ", ".join(self.names()[:20])
        hint = f"The suites are: {known}." if known else "Synthesize one from a dataset's holdout first."
        return WorkbenchError("eval_suite_not_found", f"There is no suite named {name!r}.", hint)
