"""A workspace's own settings."""

from __future__ import annotations

from pathlib import Path
from typing import Self

import orjson

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.schema import Model
from kiln_workbench.core.training_config import DEFAULT_BASE_MODEL
from kiln_workbench.store.files import check_version, write_atomically

_VERSION = 1
_FILE = "settings.json"


class Settings(Model):
    version: int = _VERSION
    base_model: str = DEFAULT_BASE_MODEL

    @classmethod
    def read(cls, root: Path) -> Self:
        try:
            stored = orjson.loads((root / _FILE).read_bytes())
            check_version(stored["version"], _VERSION, str(root / _FILE))
        except FileNotFoundError:
            return cls()
        except (ValueError, LookupError, TypeError):
            raise WorkbenchError("storage_error", f"{root / _FILE} is damaged.", "Set wb.base_model again.") from None
        return cls.parse(stored)

    def write(self, root: Path) -> None:
        write_atomically(root / _FILE, self.model_dump_json(indent=2).encode())
