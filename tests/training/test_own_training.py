"""A user's loss, optimiser, hooks and LightningModule."""

from functools import partial

import pytest
import torch
from graphs import small_graph
from pytorch_lightning import LightningModule
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from graphward import Classifier, GraphwardError
from graphward.models import GCN
from graphward.training import Recipe, accuracy, fit

DATA = small_graph(300)


def test_a_loss_gets_the_masks_the_epoch_and_no_test_label():
    seen = []

    def loss(logits, data, epoch):
        seen.append((epoch, int(data.y[data.test_mask].max())))
        return 7 + cross_entropy(logits[data.train_mask], data.y[data.train_mask])

    assert fit(GCN, DATA, Recipe(epochs=3, loss=loss)).history[0].train_loss > 7
    assert seen == [(0, -1), (1, -1), (2, -1)]


class Still(GCN):
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0)


@pytest.mark.parametrize(("make", "recipe"), [(GCN, {"optimizer": partial(torch.optim.SGD, lr=0)}), (Still, {})])
def test_an_optimiser_is_used(make, recipe):
    assert len({epoch.val_loss for epoch in fit(make, DATA, Recipe(epochs=3, **recipe)).history}) == 1


class Pulled(GCN):
    def training_step(self, batch, batch_idx):
        assert batch.y[batch.test_mask].max() == -1
        return (self.first.bias - 1).square().sum()


def test_a_training_step_is_used():
    assert_close(fit(Pulled, DATA, Recipe(epochs=1)).model.first.bias.data, torch.full((16,), 0.01))
    with pytest.raises(GraphwardError, match="has its own training_step"):
        fit(Pulled, DATA, Recipe(loss=cross_entropy))


class Lit(LightningModule):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.net, self.rates = GCN(in_channels, out_channels), []

    def forward(self, x, edge_index):
        return self.net(x, edge_index)

    def training_step(self, batch, batch_idx):
        self.rates.append((self.current_epoch, self.optimizers().param_groups[0]["lr"]))
        loss = cross_entropy(self(batch.x, batch.edge_index)[batch.train_mask], batch.y[batch.train_mask])
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch, batch_idx):
        self.log("val_loss", 1.0, batch_size=1)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=0.02)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=20)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "monitor": "val_loss"}}


def test_a_lightning_module_trains_as_its_author_wrote_it(tmp_path):
    classifier = Classifier(Lit, recipe=Recipe(epochs=30)).fit(DATA)
    (result,) = classifier.fits
    assert (result.model.rates[0], result.model.rates[-1]) == ((0, 0.02), (29, 0.01))
    logits = classifier.predict(DATA)
    assert accuracy(logits, DATA.y, DATA.val_mask) == max(epoch.val_accuracy for epoch in result.history) > 0.7
    classifier.save(tmp_path)
    assert torch.equal(Classifier.load(tmp_path).predict(DATA), logits)


def test_patience_stops_a_model_with_its_own_hooks():
    assert len(fit(Still, DATA, Recipe(epochs=50, patience=4)).history) == 5
