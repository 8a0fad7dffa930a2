"""Using panels from Python, as a person would from the page."""

from kiln_workbench.widgets import kit
from kiln_workbench.widgets.kit.guard import descendants
from tests.models.tiny import turn


def settled(panel):
    """Errors show and do not raise, so each step ends by looking for one."""
    panel.wait_idle()
    for part in descendants(panel):
        if isinstance(part, kit.Panel) and part.error:
            raise part.error
    return panel


def in_view(widget):
    if "kw-unseen" in widget._dom_classes:
        return []
    return [widget, *(inner for child in getattr(widget, "children", ()) for inner in in_view(child))]


def press(panel, button):
    assert button in in_view(panel) and not button.disabled
    button.click()
    return settled(panel)


def put(panel, control, value):
    assert control in in_view(panel)
    control.value = value
    return settled(panel)


def words(panel):
    """All the HTML that is in view."""
    return " ".join(part.value for part in in_view(panel) if isinstance(part, kit.Html))


def chat(question, answer):
    return {"messages": [turn("user", question), turn("assistant", answer)]}
