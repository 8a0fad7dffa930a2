"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

import typer

from kiln_workbench.cli import check, data, jobs, servers, training
from kiln_workbench.cli.output import show_error
from kiln_workbench.cli.session import Session, command
from kiln_workbench.core.errors import WorkbenchError

PROGRAM = "kiln-workbench"
_ERROR = 2

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
@command
def _program(session: Session) -> None:
    """Split fine-tuning data without leaks, train an adapter, and gate it on a clean eval.

    New here? Run: kiln-workbench app --sample

    The exit status is 1 for overlap found, a failed job or a gate not passed, and 2 for an error.
    """
    if session.context.invoked_subcommand is None:
        print(session.context.get_help())


for _name, _run in {
    "app": servers.app,
    "lab": servers.lab,
    "check": check.check,
    "import": data.import_file,
    "datasets": data.datasets,
    "split": data.split,
    "synthesize": data.synthesize,
    "train": training.train,
    "export": data.export,
    "worker": servers.worker,
    "serve": servers.serve,
}.items():
    app.command(_name)(command(_run))
app.add_typer(jobs.app, name="jobs")


def main() -> NoReturn:
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """The exit status."""
    try:
        return app(arguments, prog_name=PROGRAM, standalone_mode=False) or 0
    except WorkbenchError as error:
        failure = error
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = f"Run: {context.command_path if context else PROGRAM} --help"
        failure = WorkbenchError("invalid_request", error.format_message(), hint)
    except Exception as error:
        traceback.print_exc()
        failure = WorkbenchError("internal_error", f"{error!r}", "This fault is ours. Please report the lines above.")
    show_error(failure, as_json="--json" in arguments)
    return _ERROR
