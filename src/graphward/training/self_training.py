"""Lightning's side of a model that brings its own training loop, as DeepRobust's do."""

from graphward.models.deeprobust import DeepRobustModel
from graphward.training.module import NodeClassifier


class SelfTrainer(NodeClassifier):
    """One step runs the model's whole loop, so the history has one entry: the losses that it ends with."""

    model: DeepRobustModel

    @property
    def steps(self) -> int:
        return 1

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, epoch: int, _: int) -> None:
        self.model.fit_itself(self.data, self.recipe.lr, self.recipe.weight_decay, self.recipe.epochs)
        self.end_epoch(self.supervised_loss(self.logits()).item())
