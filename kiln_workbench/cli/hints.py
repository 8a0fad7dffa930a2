"""The public objects' hints name Python keywords. These are the same hints with the options that stand for them."""

from __future__ import annotations

import re
import shlex

from kiln_workbench.core.errors import WorkbenchError

_REWORDINGS = {
    r'(set )?invalid_row_policy(=| to )"skip"': "--skip-bad-rows",
    r'\b(sheet|template|link)="': r'--\1 "',
    r"^wb\.jobs lists .*": "To list them, run: kiln-workbench jobs",
    r"use force\.$": "give --force.",
}


def with_options(error: WorkbenchError) -> WorkbenchError:
    for keyword, option in _REWORDINGS.items():
        error.hint = re.sub(keyword, option, error.hint)
    columns = zip(("input", "output"), getattr(error, "found_columns", ()), strict=False)
    example = " ".join(f"--column {shlex.quote(f'{field}={column}')}" for field, column in columns)
    error.hint = re.sub(r"columns=\{.*?\}\.", lambda _: f"{example or '--column input=COLUMN'}.", error.hint)
    return error
