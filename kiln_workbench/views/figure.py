"""What every chart shares: a transparent figure whose greys read on light and dark pages, and its PNG."""

from __future__ import annotations

import base64
import io
import warnings
from dataclasses import dataclass, field
from functools import cache

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from PIL import Image

from kiln_workbench.views.theme import COLOURS

GREY = COLOURS["muted"]
FONT_SIZE = 9.5
_CSS_DPI = 96
_SCALE = 2
_FONTS = ("Helvetica Neue", "Segoe UI", "Liberation Sans", "Arial", "DejaVu Sans")
_CJK_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei")


@dataclass(frozen=True)
class Chart:
    """Shows as an image in a notebook, and can be a child of any HTML builder. `width` is in CSS pixels."""

    png: bytes = field(repr=False)
    width: int
    description: str

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png, {"width": self.width}

    def __html__(self) -> Markup:
        image = Markup('<img class="kw-chart" width="{}" alt="{}" src="data:image/png;base64,{}">')
        return image.format(self.width, self.description, base64.b64encode(self.png).decode())


def new_axes(width: int, height: int, grid: str | None = "y") -> Axes:
    """Axes on a figure of that many CSS pixels, with faint rules along the `grid` axis."""
    figure = Figure((width / _CSS_DPI, height / _CSS_DPI), _CSS_DPI * _SCALE, facecolor="none", layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.add_subplot(facecolor="none", frame_on=False, axisbelow=True)
    axes.tick_params(which="both", length=0, pad=5, labelsize=FONT_SIZE, labelcolor=GREY)
    axes.grid(False)
    if grid:
        (axes.xaxis if grid == "x" else axes.yaxis).grid(True, color=GREY, alpha=0.22, linewidth=0.7, linestyle="-")
    return axes


def add_legend(axes: Axes, labels: list[str] | None = None) -> None:
    """Pass users' names as `labels`, for the labelled artists in order: matplotlib would hide one that starts `_`."""
    handles, own = axes.get_legend_handles_labels()
    columns = min(len(handles), 3)
    legend = axes.legend(handles, own, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False)
    for entry, label in zip(legend.get_texts(), labels or own, strict=True):
        entry.set_text(label)


def short(label: object, limit: int = 28) -> str:
    line = " ".join(str(label).split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def draw(axes: Axes) -> FigureCanvasAgg:
    """Sets all text alike, and as plain text, whatever the user's own matplotlib settings are."""
    for label in axes.findobj(Text):
        label.set(parse_math=False, usetex=False, fontfamily=_font_family(), fontsize=FONT_SIZE)
        if label.get_gid() != "coloured":
            label.set_color(GREY)
    canvas = axes.figure.canvas
    assert isinstance(canvas, FigureCanvasAgg)
    # A character that no installed font has is drawn as a box, which says all that the warning would.
    warnings.filterwarnings("ignore", "Glyph .* missing from font", module=__name__)
    canvas.draw()  # type: ignore[no-untyped-call]
    return canvas


def snapshot(canvas: FigureCanvasAgg, description: str) -> Chart:
    size, png = canvas.get_width_height(), io.BytesIO()
    pixels = canvas.buffer_rgba()  # type: ignore[no-untyped-call]
    Image.frombuffer("RGBA", size, pixels, "raw", "RGBA", 0, 1).save(png, "PNG", compress_level=1)
    return Chart(png.getvalue(), size[0] // _SCALE, description)


def finish(axes: Axes, description: str) -> Chart:
    return snapshot(draw(axes), description)


@cache
def _font_family() -> list[str]:
    installed = set(fontManager.get_font_names())
    return [name for name in (*_FONTS, *_CJK_FONTS) if name in installed]
