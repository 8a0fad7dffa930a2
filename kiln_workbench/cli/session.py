"""The options that every command takes, before or after its name."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import typer

from kiln_workbench.cli.output import print_json

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench


@dataclass
class Session:
    context: typer.Context
    workspace: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Default: $KILN_WORKBENCH_HOME, else ./kiln-workspace."),
    ] = None
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the work on this Dask cluster.")] = None
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON value, errors included.")] = False

    @cached_property
    def wb(self) -> Workbench:
        from kiln_workbench.api.workbench import Workbench

        return Workbench(self.workspace, scheduler=self.scheduler)

    def reply(self, value: object, for_people: Callable[[], None]) -> None:
        if self.as_json:
            print_json(value)
        else:
            for_people()


def command(run: Callable[..., None]) -> Callable[..., None]:
    """Turns a function that takes a Session first into one that takes the Session's options, as Typer needs."""
    shared, own = _parameters(Session), _parameters(run)[1:]

    def with_session(context: typer.Context, **given: Any) -> None:
        outer = context.obj or Session(context)
        chosen = {option.name: given.pop(option.name) or getattr(outer, option.name) for option in shared[1:]}
        context.obj = Session(context, **chosen)
        run(context.obj, **given)

    parameters = [shared[0], *own, *shared[1:]]
    with_session.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_session.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    with_session.__doc__ = run.__doc__
    return with_session


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    found = inspect.signature(function).parameters.values()
    return [each.replace(annotation=hints[each.name], kind=each.KEYWORD_ONLY) for each in found]
