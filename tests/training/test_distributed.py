import pytest
import torch
from graphs import small_graph

from graphward import GraphwardError
from graphward.models import APPNP, SAGE, Distilled
from graphward.training import Recipe, fit

DATA = small_graph()
TWO = {"devices": 2}


def test_two_processes_train_as_one_does():
    class Own(SAGE):  # no worker could import it
        def __init__(self, in_channels, out_channels):
            super().__init__(in_channels, out_channels, dropout=0)

    # With all neighbours and no dropout nothing is left to chance. The last batch has one node for the two processes.
    size = int(DATA.train_mask.sum()) - 1
    recipe = Recipe(epochs=30, patience=3, batch_size=size, neighbours=DATA.num_nodes, class_weights=True)
    one, two = (fit(Own, DATA, recipe, trainer=trainer) for trainer in ({}, TWO))
    assert two.best_epoch == one.best_epoch > 0 and not two.model.training
    torch.testing.assert_close(torch.tensor(two.history), torch.tensor(one.history), atol=1e-4, rtol=0)
    torch.testing.assert_close(two.model.state_dict(), one.model.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("model", "recipe", "trainer", "cause"),
    [
        (APPNP, Recipe(), TWO, "needs the whole graph"),
        (Distilled, Recipe(), TWO, "a training of its own"),
        (SAGE, Recipe(batch_size=None), TWO, "needs batches"),
        (SAGE, Recipe(), {"num_nodes": 2}, "needs a Slurm job"),
    ],
)
def test_what_cannot_be_distributed_is_refused(model, recipe, trainer, cause):
    with pytest.raises(GraphwardError, match=cause):
        fit(model, DATA, recipe, trainer=trainer)
