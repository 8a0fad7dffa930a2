"""Small widgets that the stock set lacks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from traitlets import Bool, Dict, Int, List, TraitError, Tuple, Unicode, validate

from kiln_workbench.views import html
from kiln_workbench.widgets.kit.bridge import Bridge, script


class Cards(Bridge):
    """Clickable cards. `value` is the key of the chosen one; setting it only highlights that card."""

    _esm = script("cards")
    items: List[list[str]] = List().tag(sync=True)
    value = Unicode(None, allow_none=True).tag(sync=True)

    def __init__(self, on_open: Callable[[str], object]) -> None:
        super().__init__()
        self._opened = on_open

    def set(self, cards: Mapping[str, object]) -> None:
        """Each key's content: a fragment from `views.html`, or a list of them."""
        self.items = [[key, str(html.join(content))] for key, content in cards.items()]

    def choose(self, key: str) -> None:
        self.value = key
        self._opened(key)

    def _on_open(self, key: str) -> None:
        self.choose(key)


class SplitSlider(Bridge):
    """`value` is (train percent, validation percent); holdout gets the rest. Train and holdout are never empty."""

    _esm = script("split_slider")
    value = Tuple(Int(), Int(), default_value=(80, 10)).tag(sync=True)

    @validate("value")
    def _checked(self, proposal: Any) -> tuple[int, int]:
        train, validation = proposal.value
        if train < 1 or validation < 0 or train + validation > 99:
            raise TraitError("Train must be above 0, and train plus validation below 100.")
        return train, validation


class PageState(Bridge):
    """Invisible. Keeps `state` in the URL's hash under Voila, so that a reload returns to it.

    `on_show(state)` is called when the page first appears, when its tab comes back, and when the hash is edited.
    """

    _esm = script("page_state")
    state: Dict[str, str] = Dict().tag(sync=True)
    visible = Bool(False)

    def __init__(self, on_show: Callable[[dict[str, str]], object]) -> None:
        super().__init__()
        self._shown = on_show
        self.add_class("kw-unseen")

    def update(self, **values: str | None) -> None:
        """None removes a name."""
        self.state = {name: value for name, value in {**self.state, **values}.items() if value is not None}

    def _on_show(self, saved: dict[str, str]) -> None:
        self.visible = True
        self.state = {**self.state, **saved}
        self._shown(dict(self.state))

    def _on_hide(self) -> None:
        self.visible = False
