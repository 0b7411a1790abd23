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
autodoc_default_options = {"show-inheritance": True}  # links each class to the base that describes its other arguments
autodoc_preserve_defaults = True
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"
napoleon_numpy_docstring = False

# The anchors are GitHub's, so one link works both on the site and in the repository.
myst_heading_anchors = 4
suppress_warnings = ["toc.empty_glob"]
