# The graph's own split, else Pro-GNN's, else a random one.
_target_: graphward.datasets.splits.auto_split
seed: 15  # for the random split; another value is refused where a fixed split applies
root: ${paths.data}
