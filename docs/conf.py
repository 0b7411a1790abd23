"""Settings of the manual's site. Build it with `sphinx-build -W docs build/site`; it needs no network."""

from importlib import metadata

project = "Graphward"
release = metadata.version("graphward")
html_title = "Graphward"
html_theme = "furo"
html_show_copyright = False

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"
autodoc_member_order = "bysource"
napoleon_numpy_docstring = False

# The anchors are GitHub's, so one link works both on the site and in the repository.
myst_heading_anchors = 4
suppress_warnings = ["toc.empty_glob"]
