"""Commands that follow jobs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from kiln_workbench.cli import options
from kiln_workbench.cli.output import say, show_facts, show_table
from kiln_workbench.cli.session import Session, command

if TYPE_CHECKING:
    from kiln_workbench.api.job import EvalJob, Job

JobId = Annotated[str, typer.Argument(help="A job's id, or the start of it.")]
_SHORT_ID = 8

app = typer.Typer()


@app.callback(invoke_without_command=True)
@command
def _jobs(session: Session) -> None:
    """List, show, follow and cancel jobs."""
    if session.context.invoked_subcommand is None:
        list_jobs(session)


def list_jobs(session: Session) -> None:
    """List the training jobs, newest first."""
    statuses = session.wb.jobs.statuses()

    def show() -> None:
        if not statuses:
            say("No jobs yet. Run: kiln-workbench train DATASET")
            return
        rows = (
            (
                status.job_id[:_SHORT_ID],
                status.adapter_name,
                status.training_data.dataset or status.training_data.source,
                status.training_data.rows,
                status.phase if status.finished else f"{status.phase}, {status.phase_progress:.0%}",
                None if status.current_loss is None else f"{status.current_loss:.3f}",
                status.gate_outcome,
            )
            for status in statuses
        )
        show_table(["Job", "Adapter", "Data", "Rows", "State", "Loss", "Gate"], rows)

    session.reply({"jobs": statuses}, show)


def show(session: Session, job: JobId) -> None:
    """Show a job's data, results and verdict."""
    _reply_with_job(session, _find(session, job))


def logs(session: Session, job: JobId) -> None:
    """Print a job's log."""
    found = _find(session, job)
    text = found.logs()
    session.reply({"job_id": found.id, "logs": text}, lambda: say(text.rstrip()))


def cancel(session: Session, job: JobId) -> None:
    """Cancel a job."""
    found = _find(session, job)
    status = found.cancel()
    session.reply({"status": status, "job_id": found.id}, lambda: say(f"Job {found.id} is {status}."))


def wait(session: Session, job: JobId, timeout: options.Timeout = None) -> None:
    """Wait for a job to end. The exit status is 1 if it fails or its gate does not pass."""
    wait_for(session, _find(session, job), timeout)


for _run in (list_jobs, show, logs, cancel, wait):
    app.command(_run.__name__.removesuffix("_jobs"))(command(_run))


def wait_for(session: Session, job: Job | EvalJob, timeout: float | None) -> None:
    try:
        job.wait(timeout)
    except KeyboardInterrupt:
        if not session.as_json:
            say(f"The job goes on. To stop it, run: kiln-workbench jobs cancel {job.id}")
        raise
    _reply_with_job(session, job)
    if not job.succeeded:
        raise typer.Exit(1)


def _find(session: Session, start: str) -> Job | EvalJob:
    jobs = session.wb.jobs
    everything: list[Job | EvalJob] = [*jobs, *jobs.evals]
    matches = [job for job in everything if start and job.id.startswith(start)]
    if len(matches) > 1:
        raise typer.BadParameter(f"{len(matches)} jobs start with {start!r}. Give more of the id.", param_hint="JOB")
    return matches[0] if matches else jobs[start]


def _reply_with_job(session: Session, job: Job | EvalJob) -> None:
    from kiln_workbench.jobs.status import JobDetail

    detail = job.detail

    def show() -> None:
        facts: dict[str, object] = {"Job": job.id, "State": detail.phase, "Suite": detail.suite_name}
        if isinstance(detail, JobDetail):
            data = detail.training_data
            facts |= {
                "Adapter": f"{detail.adapter_name}, of {detail.base_model}",
                "Folder": detail.adapter_path,
                "Data": f"{data.rows:,} rows of {data.dataset or data.source}" + f" ({data.split})" * bool(data.split),
                "Corpus": data.dataset_corpus_sha256,
                "Split": data.split_manifest_sha256,
                "Admitted": data.admitted_corpus_sha256,
                "Loss": None if detail.current_loss is None else f"{detail.current_loss:.4f}",
                "Gate": detail.gate_outcome,
            }
        show_facts(facts)
        say(*(f"{run.label}: {run.result}" for run in job.runs), getattr(detail, "post_eval_verdict", None))
        say(detail.error, detail.error_hint and f"Hint: {detail.error_hint}")

    session.reply(detail, show)
