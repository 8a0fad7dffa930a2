"""Options that several commands share, and their translation into the public objects' keywords."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import typer

from kiln_workbench.core.rows import Level

DatasetName = Annotated[str, typer.Argument(help="A dataset's name.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="FIELD=COLUMN", help="Which column holds a field, as in input=text. Repeatable."),
]
Template = Annotated[str | None, typer.Option(help="The input, with {column} where a column's value goes.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook that has several.")]
NoQuotes = Annotated[bool, typer.Option("--no-quotes", help="Read a table's quotation marks as ordinary text.")]
Skip = Annotated[bool, typer.Option("--skip-bad-rows", help="Leave out the rows that cannot be used, and list them.")]
Seed = Annotated[int | None, typer.Option(help="The split's seed.")]
TrainPercent = Annotated[int | None, typer.Option(help="The share of components for train.")]
ValidationPercent = Annotated[int | None, typer.Option(help="The share for validation. The rest is holdout.")]
Link = Annotated[Level | None, typer.Option(help="Rows that are related at this level stay together.")]
StratifyBy = Annotated[str | None, typer.Option(metavar="FIELD", help="Balance the partitions by output or a field.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]
Timeout = Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Stop waiting; the job goes on.")]


def given(**options: Any) -> dict[str, Any]:
    """Without those that were left out, so that each default has one home."""
    return {name: value for name, value in options.items() if value is not None}


def row_policy(skip: bool) -> str | None:
    return "skip" if skip else None


def assignments(option: str, pairs: Sequence[str] | None) -> dict[str, str]:
    if bare := [pair for pair in pairs or () if "=" not in pair]:
        raise typer.BadParameter(f"{bare[0]!r} has no '='.", param_hint=option)
    return dict(pair.split("=", 1) for pair in pairs or ())


def json_or_text(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


def settings(option: str, pairs: Sequence[str] | None) -> dict[str, Any]:
    return {name: json_or_text(value) for name, value in assignments(option, pairs).items()}
