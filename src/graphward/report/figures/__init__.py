"""One kind of figure in each file, found without a list.

A file has a `TITLE`, a `NOTE` on how to read it, and `panels(results)`, which yields a `Panel` for each plot.
"""
