# Pro-GNN's split of Cora, Citeseer, Polblogs or Pubmed.
_target_: graphward.datasets.splits.prognn_split
root: ${paths.data}
