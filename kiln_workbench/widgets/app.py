"""Every panel under one header, in the order of the work."""

from __future__ import annotations

from kiln_workbench import widgets
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.context import Context

TABS = ("datasets", "split", "suites", "train", "jobs", "adapters", "logs", "audit")
_KEPT_IN_URL = ("dataset", "suite", "job", "tab")


class App(kit.Panel):
    """`context` says what is on show, and `panel(tab)` gives a tab's panel. Each is built when first needed."""

    def __init__(self, wb: Workbench | None = None) -> None:
        super().__init__()
        self.wb, self.context = wb or Workbench(), Context(in_app=True)
        self._panels: dict[str, kit.Panel] = {}
        self._pages = kit.stack()
        self.tabs = kit.tabs([(tab.capitalize(), tab) for tab in TABS]).add_class("kw-steps")
        self.page_state = kit.PageState(self._restore)
        title = html.el("div", "Kiln Workbench", cls="kw-title", title=str(self.wb.root))
        header = kit.toolbar(title, kit.spacer(), self.tabs).add_class("kw-header")
        self.set_body(header, self.notice, self._pages, self.page_state)
        kit.on_change(self.tabs, self.context.go)
        self.context.observe(self._remember, _KEPT_IN_URL)
        self.context.observe(lambda _: self.refresh(), "tab")
        self.refresh()

    def panel(self, tab: str) -> kit.Panel:
        if tab not in self._panels:
            built = getattr(widgets, f"{tab.capitalize()}Panel")(self.wb, context=self.context)
            self._panels[tab] = kit.show(built, False)
            self._pages.children = list(self._panels.values())
        return self._panels[tab]

    def refresh(self) -> None:
        self.tabs.value = tab = self.context.tab
        shown = self.panel(tab)
        for panel in list(self._panels.values()):
            kit.show(panel, panel is shown)
        shown.refresh()

    def _remember(self, _: object) -> None:
        self.page_state.update(**{name: getattr(self.context, name) or None for name in _KEPT_IN_URL})

    def _restore(self, state: dict[str, str]) -> None:
        """A name that no longer exists gives way to the latest, in the panel that lists them."""
        before, saved = self.context.tab, {name: state[name] for name in _KEPT_IN_URL if name in state}
        for name, value in saved.items():
            if name != "tab" or value in TABS:
                self.context.set_trait(name, value)
        if self.context.tab == before:
            self.refresh()
