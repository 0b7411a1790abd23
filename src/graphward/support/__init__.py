"""Errors, folders, files and progress: what every layer needs. Nothing here imports torch on load."""
