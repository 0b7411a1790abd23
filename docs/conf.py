"""Settings of the manual's site. Build it with `sphinx-build -W docs build/site`; it needs no network."""

import inspect
import re
import sys
from importlib import metadata
from typing import Any

from sphinx.application import Sphinx
from sphinx.ext.napoleon import GoogleDocstring

project = "Graphward"
release = metadata.version("graphward")
html_title = "Graphward"
html_theme = "furo"
html_show_copyright = False

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"
napoleon_numpy_docstring = False

# The anchors are GitHub's, so one link works both on the site and in the repository.
myst_heading_anchors = 4

_ARGUMENT = re.compile(r"^:param (\w+):.*\n(?: +.*\n)*", re.MULTILINE)


def list_all_arguments(app: Sphinx, kind: str, name: str, item: Any, options: Any, lines: list[str]) -> None:
    """Show under each class the arguments that its package or its bases describe, too. Autodoc has no such option."""
    if kind not in ("class", "module"):
        return
    entries, text = {}, _ARGUMENT.sub("", "\n".join(lines) + "\n")
    if kind == "class":
        bases = [base for base in reversed(item.__mro__) if base.__module__.startswith("graphward.")]
        for source in (sys.modules[".".join(name.split(".")[:2])], *bases):
            described = GoogleDocstring(inspect.cleandoc(source.__doc__ or ""), app.config)
            entries |= {entry[1]: entry[0] for entry in _ARGUMENT.finditer(f"{described}\n")}
    arguments = "".join(entries.get(key, "") for key in inspect.signature(item).parameters) if entries else ""
    before, heading, example = text.partition(".. rubric:: Example")
    lines[:] = f"{before}\n{arguments}\n{heading}{example}".splitlines()


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", list_all_arguments, priority=600)  # after napoleon
