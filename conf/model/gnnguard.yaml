# Weighs each edge by the cosine of its ends.
defaults: [training: default, _self_]
_target_: graphward.models.GNNGuard
hidden: 16
dropout: 0.5
variant: code  # the authors' repository, which published comparisons use; or paper
threshold: null  # lower cosines count as 0; null is 0.1 for code and 0 for paper
training:
  weight_decay: 0  # the authors also stop after 81 epochs, which is too early on larger graphs
