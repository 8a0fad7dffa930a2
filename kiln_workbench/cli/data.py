"""Commands for datasets and the suites that are made from them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kiln_workbench.cli import options
from kiln_workbench.cli.options import assignments, given, json_or_text, row_policy, settings
from kiln_workbench.cli.output import one_line, progress_bar, say, show_facts, show_table
from kiln_workbench.cli.session import Session
from kiln_workbench.core.rows import Level, Partition

if TYPE_CHECKING:
    from kiln_workbench.api.change import Change
    from kiln_workbench.core.manifest import Manifest
    from kiln_workbench.importers.report import ImportReport

_LISTED = 20


def import_file(
    session: Session,
    file: Annotated[Path, typer.Argument(help="JSONL, JSON, CSV, TSV, xlsx or Parquet; text may be gzipped.")],
    name: Annotated[str | None, typer.Option(help="Default: the file's name.")] = None,
    append: Annotated[bool, typer.Option("--append", help="Add the rows to the dataset of that name.")] = False,
    as_suite: Annotated[bool, typer.Option("--as-suite", help="Import a benchmark whole, as an eval suite.")] = False,
    description: str | None = None,
    format: Annotated[str | None, typer.Option(help="sft_chat, grpo_groups or raw. Detected when left out.")] = None,
    columns: options.Columns = None,
    template: options.Template = None,
    system_prompt: Annotated[str | None, typer.Option(help="Given to each row that has no system message.")] = None,
    sheet: options.Sheet = None,
    delimiter: Annotated[str | None, typer.Option(help="Detected when left out.")] = None,
    no_quotes: options.NoQuotes = False,
    skip: options.Skip = False,
    label: Annotated[str | None, typer.Option(help="Pin the rows: training, evaluation, optimize or both.")] = None,
    seed: options.Seed = None,
    train_percent: options.TrainPercent = None,
    validation_percent: options.ValidationPercent = None,
    link: options.Link = None,
    stratify_by: options.StratifyBy = None,
) -> None:
    """Import a file as a dataset, and split it."""
    from kiln_workbench.api.replies import Imported, Synthesized
    from kiln_workbench.importers.reading import default_name

    if append and as_suite:
        raise typer.BadParameter("a suite cannot be appended to.", param_hint="--append")
    chosen = given(
        description=description,
        format=format,
        columns=assignments("--column", columns),
        template=template,
        system_prompt=system_prompt,
        sheet=sheet,
        delimiter=delimiter,
        quotes=not no_quotes,
        invalid_row_policy=row_policy(skip),
        label=label,
        seed=seed,
        train_percent=train_percent,
        validation_percent=validation_percent,
        link=link,
        stratify_by=stratify_by,
    )
    wb = session.wb
    if as_suite:
        with progress_bar("Importing") as progress:
            suite = wb.suites.create(name, file, progress=progress, **chosen)
        session.reply(Synthesized.of(suite), lambda: say(f"Imported {len(suite):,} examples as {suite.name}."))
    elif append:
        with progress_bar("Appending") as progress:
            change = wb.datasets[name or default_name(file) or ""].append(file, progress=progress, **chosen)
        _reply_with_change(session, change)
    else:
        with progress_bar("Importing") as progress:
            imported = Imported.of(wb.datasets.create(name, file, progress=progress, **chosen))
        session.reply(imported, lambda: _show_dataset(imported, imported.import_report))


def datasets(session: Session) -> None:
    """List the datasets, latest update first."""
    from kiln_workbench.api.replies import DatasetList

    listing = DatasetList.of(session.wb.datasets)

    def show() -> None:
        rows = [
            (each.name, each.format, each.num_rows, *dict(each.split_counts).values(), each.updated_at[:16])
            for each in listing.datasets
        ]
        if rows:
            show_table(["Dataset", "Format", "Rows", "Train", "Validation", "Holdout", "Updated (UTC)"], rows)
        else:
            say("No datasets yet. Run: kiln-workbench import FILE")
        say(*(f"{name} does not open: {why}" for name, why in listing.damaged.items()))

    session.reply(listing, show)


def split(
    session: Session,
    dataset: options.DatasetName,
    seed: options.Seed = None,
    train_percent: options.TrainPercent = None,
    validation_percent: options.ValidationPercent = None,
    link: options.Link = None,
    stratify_by: options.StratifyBy = None,
    dry_run: options.DryRun = False,
) -> None:
    """Show a dataset's split, or change it.

    Settings that are left out are kept. --stratify-by '' stops stratifying.
    """
    found = session.wb.datasets[dataset]
    chosen = given(seed=seed, train_percent=train_percent, validation_percent=validation_percent, link=link)
    if stratify_by is not None:
        chosen["stratify_by"] = stratify_by or None
    if chosen:
        _reply_with_change(session, found.resplit(dry_run=dry_run, **chosen))
    else:
        session.reply(found.manifest, lambda: _show_dataset(found.manifest, None))


def synthesize(
    session: Session,
    dataset: options.DatasetName,
    name: Annotated[str | None, typer.Option(help="The suite's name. Default: DATASET-SPLIT.")] = None,
    source_split: Annotated[Partition, typer.Option("--split", help="Where the examples come from.")] = "holdout",
    strategy: Annotated[str | None, typer.Option(help="Which turns to ask for. Default: final_assistant.")] = None,
    scorer: Annotated[str | None, typer.Option(help="A scorer's kind, or its JSON. Default: detected.")] = None,
    overlap: Annotated[Level | None, typer.Option(help="Leave out what overlaps train. Default: near.")] = None,
    max_examples: Annotated[int | None, typer.Option(help="Keep a sample of this size.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a suite of that name.")] = False,
    more: Annotated[list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Any other field.")] = None,
) -> None:
    """Make an eval suite from a dataset's holdout."""
    from kiln_workbench.api.replies import Synthesized
    from kiln_workbench.api.suite import why_left_out

    request = given(
        suite_name=name or f"{dataset}-{source_split}",
        source_split=source_split,
        strategy=strategy,
        scorer=scorer and json_or_text(scorer),
        overlap=overlap,
        sampling=None if max_examples is None else {"max_examples": max_examples},
        force=force,
    )
    suite = session.wb.datasets[dataset].synthesize(**request | settings("--set", more))

    def show() -> None:
        scorers = suite.stats.auto_scorer_histogram if suite.stats else {}
        facts = {
            "Suite": suite.name,
            "Examples": f"{len(suite):,}, of which {suite.observations:,} are independent",
            "Scorers": ", ".join(f"{count:,} {kind}" for kind, count in scorers.items()) or None,
            "Left out": f"{len(suite.left_out):,}",
        }
        show_facts(facts)
        _show_some([f"row {each.row_number}: {one_line(why_left_out(each))}" for each in suite.left_out])

    session.reply(Synthesized.of(suite), show)


def export(
    session: Session,
    dataset: options.DatasetName,
    file: Annotated[Path, typer.Argument(help="Its suffix chooses the format.")],
    partition: Annotated[Partition | None, typer.Option("--split", help="Default: every row.")] = None,
    format: Annotated[Literal["jsonl", "csv", "parquet"] | None, typer.Option(help="Overrides the suffix.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a dataset's rows to a file."""
    from kiln_workbench.importers.sources import user_path

    if os.path.lexists(user_path(file)) and not force:
        raise typer.BadParameter(f"{file} exists. Choose another name, or give --force.", param_hint="FILE")
    count = session.wb.datasets[dataset].export(file, split=partition, format=format)
    session.reply({"path": str(file), "rows": count}, lambda: say(f"Wrote {count:,} rows to {file}."))


def _reply_with_change(session: Session, change: Change) -> None:
    from kiln_workbench.api.replies import Changed

    def show() -> None:
        say(f"{'Dry run: ' * change.dry_run}{change.summary}: {change.split_counts}.", change.consequences)
        _show_report(change.import_report)

    session.reply(Changed.of(change), show)


def _show_dataset(manifest: Manifest, report: ImportReport | None) -> None:
    config, policy = manifest.split_config, manifest.split_policy
    columns = ", ".join(f"{field} from {column!r}" for field, column in report.columns.items()) if report else None
    facts = {
        "Dataset": f"{manifest.name} ({manifest.format})",
        "Read as": report and f"{report.container}, {report.layout}",
        "Columns": columns or None,
        "Rows": f"{manifest.num_rows:,}, in {manifest.num_components:,} components linked at {policy.link}",
        "Split": f"{manifest.split_counts} ({'/'.join(map(str, config.percents))}, seed {config.seed})",
        "Stratified by": policy.stratify_by,
        "Corpus": manifest.corpus_sha256,
    }
    show_facts(facts)
    _show_report(report)


def _show_report(report: ImportReport | None) -> None:
    if report:
        say(*report.notes, report.skipped and f"Skipped {len(report.skipped):,}:")
        _show_some([f"line {line}: {cause}" for line, cause in report.skipped])


def _show_some(lines: list[str]) -> None:
    rest = len(lines) - _LISTED
    say(*(f"  {line}" for line in lines[:_LISTED]), rest > 0 and f"  and {rest:,} more; --json gives them all")
