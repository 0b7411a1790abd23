"""Attacks that change nodes and not the edges between them: on features, and by injection."""
