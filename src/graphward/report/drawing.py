"""Finding the kinds of figure, and drawing their panels."""

import io
import pkgutil
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphward.report import figures
from graphward.report.formats import one_line

FORMATS = ("png", "pdf")


@dataclass(frozen=True)
class Panel:
    title: str
    draw: Callable[[Axes], None]


def kinds() -> dict[str, ModuleType]:
    return {
        each.name: import_module(f"{figures.__name__}.{each.name}") for each in pkgutil.iter_modules(figures.__path__)
    }


def render(panel: Panel) -> dict[str, bytes]:
    """The panel in each of `FORMATS`."""
    # A user's $ or _ stays text. Journals refuse the Type 3 fonts that Matplotlib embeds by default.
    style = matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9, "pdf.fonttype": 42})
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(5.4, 3.6), dpi=140, layout="constrained")
        axes = figure.add_subplot()
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(textwrap.fill(one_line(panel.title), 66, max_lines=4), fontsize=9)
        panel.draw(axes)
        images = {}
        for suffix in FORMATS:
            figure.savefig(buffer := io.BytesIO(), format=suffix)
            figure.set_layout_engine("none")  # laying it out costs as much as drawing it
            images[suffix] = buffer.getvalue()
        return images
