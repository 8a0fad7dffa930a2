"""A panel of every scripted widget, which prints what the kernel was told."""

import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

from kiln_workbench.views import html
from kiln_workbench.widgets import kit

HOSTILE = "<img src=x onerror=\"document.title='broken'\"> $x^$ \\(y\\)"
ROWS = [{"id": 2**53 + n, "split": "train", "text": HOSTILE} for n in range(30)]


class KitApp(kit.Panel):
    def __init__(self):
        super().__init__()
        tempfile.tempdir = str(Path.cwd())  # Where a test can look for uploads.
        told = kit.Html()
        upload = kit.Upload(lambda path: told.set(f"{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()}"))
        grid = kit.Grid(
            [kit.Column("id", "Id"), kit.Column("split", "Partition", "badge"), kit.Column("text", "Text")],
            lambda offset, limit: (ROWS[offset : offset + limit], len(ROWS)),
            key="id",
            on_open=lambda row: told.set(f"opened {row['id']}"),
            selectable=True,
            page_size=3,
        )
        grid.reload()
        kit.on_change(grid, lambda count: told.set(f"kernel has {count}"), "selected_count")
        slider = kit.SplitSlider()
        kit.on_change(slider, lambda value: told.set(f"split {value}"))
        state = kit.PageState(lambda saved: cards.set_trait("value", saved.get("card")))
        cards = kit.Cards(lambda key: state.update(card=key))
        cards.set({"a&b": "First card", "c": HOSTILE})
        download = kit.Download("Save", lambda folder: Path(shutil.copy(upload.path, folder)))
        said = html.conversation([{"role": "user", "content": HOSTILE}])
        self.set_body(state, told, upload, download, slider, grid, cards, said, f"{sys.prefix} in {Path.cwd()}")
