"""The leak check of two files, for use in CI."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from kiln_workbench.cli import options
from kiln_workbench.cli.options import assignments, given
from kiln_workbench.cli.output import say, show_pairs
from kiln_workbench.cli.session import Session
from kiln_workbench.core.errors import BadRowsError
from kiln_workbench.core.rows import Level


def check(
    session: Session,
    train_file: Annotated[Path, typer.Argument(help="Any file that can be imported.")],
    eval_file: Annotated[Path, typer.Argument(help="Likewise; it may be of another kind.")],
    level: Annotated[Level, typer.Option(help="Each level includes those before it.")] = "near",
    columns: options.Columns = None,
    eval_columns: Annotated[
        list[str] | None,
        typer.Option("--eval-column", metavar="FIELD=COLUMN", help="For EVAL_FILE, if its columns differ."),
    ] = None,
    template: options.Template = None,
    sheet: options.Sheet = None,
    no_quotes: options.NoQuotes = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save the pairs as one page.")] = None,
) -> None:
    """Look for overlap between two files.

    It needs no workspace. The exit status is 0 for no overlap, 1 for overlap and 2 for an error.
    """
    from kiln_workbench.api.audit import audit_files

    reading = given(
        columns=assignments("--column", columns),
        eval_columns=assignments("--eval-column", eval_columns) or None,
        template=template,
        sheet=sheet,
        quotes=not no_quotes,
    )
    try:
        audit = audit_files(train_file, eval_file, level, **reading)
    except BadRowsError as error:
        error.hint = "Mend or remove them. A row that cannot be read cannot be checked, so none is skipped."
        raise
    if html:
        audit.save(html)
    (comparison,) = audit.comparisons

    def show() -> None:
        show_pairs(comparison.report.pairs, comparison.eval_rows)
        say(audit.summary)

    session.reply({"overlap": bool(audit), **comparison.to_json()}, show)
    if audit:
        raise typer.Exit(1)
