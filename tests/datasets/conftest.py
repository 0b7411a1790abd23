import pytest


@pytest.fixture
def folder(tmp_path):
    """`folder(edges="...", nodes="...")` writes CSV files, byte for byte, and gives their folder."""

    def write(**tables):
        home = tmp_path / "graph"
        home.mkdir(exist_ok=True)
        for name, text in tables.items():
            (home / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return home

    return write
