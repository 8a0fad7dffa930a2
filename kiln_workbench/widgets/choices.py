"""Choices that several forms offer."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ipywidgets import Text, VBox

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.widgets import kit

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench

_SCORERS: dict[str, dict[str, Any]] = {
    "Detect from each target": {"kind": "auto_detect"},
    "Exact text": {"kind": "exact_match"},
    "Exact text, in any case": {"kind": "exact_match", "case_sensitive": False},
    "Final answer": {"kind": "marked_answer"},
    "Last number": {"kind": "numeric_tolerance"},
    "Multiple choice": {"kind": "multiple_choice"},
    "Similar wording": {"kind": "token_f1"},
    "JSON": {"kind": "json_validity"},
    "Code": {"kind": "code"},
    "Tool call": {"kind": "tool_call"},
    "Contains a phrase": {"kind": "contains"},
    "Regular expression": {"kind": "regex"},
    "Judged by the base model": {"kind": "judge"},
}
_ARGUMENTS = {"contains": "Phrases, with commas between", "regex": "Pattern"}


class ScorerField(VBox):  # type: ignore[misc]
    def __init__(self, label: str, on_change: Callable[[], object] = lambda: None) -> None:
        self._edited = on_change
        self.kind = kit.Choice(self._picked, ((name, name) for name in _SCORERS))
        self.argument = kit.show(Text(continuous_update=False), False)
        kit.on_change(self.argument, lambda _: on_change())
        super().__init__([*kit.field(label, self.kind).children, self.argument], _dom_classes=["kw-field"])

    def scorer(self) -> dict[str, Any]:
        scorer, typed = _SCORERS[str(self.kind.value)], self.argument.value
        phrases = [phrase.strip() for phrase in typed.split(",") if phrase.strip()]
        if scorer["kind"] in _ARGUMENTS and not (phrases if scorer["kind"] == "contains" else typed):
            raise WorkbenchError("invalid_request", "This scorer has nothing to look for.", "Fill in the box under it.")
        return scorer | {"contains": {"phrases": phrases}, "regex": {"pattern": typed}}.get(scorer["kind"], {})

    def _picked(self, name: str) -> None:
        self.argument.placeholder = _ARGUMENTS.get(_SCORERS[name]["kind"], "")
        kit.show(self.argument, bool(self.argument.placeholder))
        self._edited()


def model_options(wb: Workbench, no_adapter: str = "The base model") -> list[tuple[str, str]]:
    """Each adapter under its reference, after "" for none."""
    return [(no_adapter, ""), *((adapter.arm.label, adapter.reference) for adapter in wb.adapters)]


def name_in(box: Text) -> str:
    """What was typed, else the name that the box suggests."""
    return str(box.value.strip() or box.placeholder)


def make_primary(button: Any, primary: bool) -> None:
    (button.add_class if primary else button.remove_class)("kw-primary")
