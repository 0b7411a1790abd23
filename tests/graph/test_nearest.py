import pytest
import torch

from graphward.graph import nearest as module
from graphward.graph.nearest import approximately_nearest, nearest


@pytest.fixture(autouse=True)
def two_levels_of_cells(monkeypatch):
    monkeypatch.setattr(module, "_MOST_CENTRES", 30)


def test_a_search_through_two_levels_finds_most_true_neighbours():
    points = torch.randn(2000, 4, generator=torch.Generator().manual_seed(0))
    exact, found = nearest(points, 5), approximately_nearest(points, 5)
    assert (exact[:, :, None] == found[:, None]).any(2).float().mean() > 0.95


def test_equal_points_get_distinct_neighbours():
    found = approximately_nearest(torch.ones(600, 4), 5)
    assert (found.sort().values.diff() > 0).all() and (found != torch.arange(600)[:, None]).all()
