"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import typer

from kiln_workbench.cli import check, data, jobs, servers, training
from kiln_workbench.cli.hints import with_options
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


_COMMANDS: dict[str, Callable[..., None]] = {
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
}
for _name, _run in _COMMANDS.items():
    app.command(_name)(command(_run))
app.add_typer(jobs.app, name="jobs")


def main() -> NoReturn:
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """The exit status."""
    try:
        return _dispatch(typer.main.get_command(app), PROGRAM, arguments) or 0
    except WorkbenchError as error:
        failure = with_options(error)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = f"Run: {context.command_path if context else PROGRAM} --help"
        failure = WorkbenchError("invalid_request", error.format_message(), hint)
    except SystemExit as stop:  # Typer exits with 1 on a closed pipe, and here 1 is a finding
        return _ERROR if stop.code else 0
    except Exception as error:
        traceback.print_exc()
        failure = WorkbenchError("internal_error", f"{error!r}", "This fault is ours. Please report the lines above.")
    show_error(failure, as_json="--json" in arguments)
    return _ERROR


def _dispatch(parser: Any, path: str, arguments: Sequence[str]) -> Any:
    """Steps over a group that was given no option, since Typer imports pydantic to parse one, even for --help."""
    if arguments and (inner := getattr(parser, "commands", {}).get(arguments[0])):
        return _dispatch(inner, f"{path} {arguments[0]}", arguments[1:])
    return parser.main(arguments, prog_name=path, standalone_mode=False)
