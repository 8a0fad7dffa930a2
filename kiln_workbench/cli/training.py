"""The command that submits a training job."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from kiln_workbench.cli import options
from kiln_workbench.cli.jobs import wait_for
from kiln_workbench.cli.options import given, row_policy, settings
from kiln_workbench.cli.output import say
from kiln_workbench.cli.session import Session
from kiln_workbench.core.rows import Level


def train(
    session: Session,
    dataset: Annotated[str | None, typer.Argument(help="A dataset's name. Its train partition is used.")] = None,
    file: Annotated[Path | None, typer.Option(help="Train on every row of a file instead.")] = None,
    name: Annotated[str | None, typer.Option(help="The adapter's name.")] = None,
    suite: Annotated[str | None, typer.Option(help="Evaluate on this held-out suite afterwards.")] = None,
    min_accuracy: Annotated[float | None, typer.Option(help="Gate the adapter on this accuracy, 0 to 1.")] = None,
    include_baseline: Annotated[bool, typer.Option("--include-baseline", help="Also score the base model.")] = False,
    baseline: Annotated[str | None, typer.Option(help="The adapter to compare with.")] = None,
    overlap: Annotated[Level | None, typer.Option(help="Refuse a suite that overlaps. Default: near.")] = None,
    diagnostic: Annotated[bool, typer.Option("--diagnostic", help="The suite is train data; no gate.")] = False,
    base_model: Annotated[str | None, typer.Option(help="A hub name or a folder. Default: the workspace's.")] = None,
    base_adapter: Annotated[str | None, typer.Option(help="Train this adapter further.")] = None,
    provider_model: Annotated[str | None, typer.Option(help="Fine-tune this model at $OPENAI_BASE_URL.")] = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    seed: int | None = None,
    skip: options.Skip = False,
    more: Annotated[
        list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Any other field of config. Repeatable.")
    ] = None,
    dry_run: options.DryRun = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Queue the job and return.")] = False,
    timeout: options.Timeout = None,
) -> None:
    """Train an adapter and wait for its verdict.

    Chat rows get SFT, and reward groups GRPO. The exit status is 1 if the job fails or the gate does not pass.
    """
    if (dataset is None) == (file is None):
        raise typer.BadParameter("give a dataset's name or --file, and not both.", param_hint="DATASET")
    post_eval = given(
        suite=suite,
        min_accuracy=min_accuracy,
        include_baseline=include_baseline or None,
        baseline=baseline,
        overlap=overlap,
        data_scope="train-set-eval" if diagnostic else None,
    )
    config = given(
        output_name=name,
        base_model=base_model,
        base_adapter=base_adapter,
        epochs=epochs,
        learning_rate=learning_rate,
        seed=seed,
        invalid_row_policy=row_policy(skip),
    )
    request = given(
        dataset=dataset,
        dataset_path=file,
        config=config | settings("--set", more),
        post_eval=post_eval or None,
        provider=None if provider_model is None else {"base_model": provider_model},
    )
    if dry_run:
        admission = session.wb.admit(**request)
        told = {field: getattr(admission, field) for field in ("summary", "training_data", "passes_needed")}
        session.reply(told, lambda: say(admission.summary))
        return
    job = session.wb.train(**request)
    if not session.as_json:
        say(f"Queued job {job.id}.", job.admission and job.admission.summary)
    if no_wait:
        session.reply(job.status, lambda: say(f"To follow it, run: kiln-workbench jobs wait {job.id}"))
    else:
        wait_for(session, job, timeout)
