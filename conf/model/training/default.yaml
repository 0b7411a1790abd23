# Adam, keeping the weights of the best validation epoch.
lr: 0.01
weight_decay: 5e-4
epochs: 200
patience: null  # stop after this many epochs without a better one
monitor: metric  # or accuracy, loss, or either: the last epoch that set a record in the metric or the loss
class_weights: auto  # whether each class counts alike in the loss; auto does so unless the metric is accuracy
input_step: 0.5  # slows the first layer where nodes have very many features; null never does
batch_size: auto  # nodes in a batch with sampled neighbours; auto samples only where the graph does not fit, null never
neighbours: 10  # in a batch, how many each node hears in each layer
