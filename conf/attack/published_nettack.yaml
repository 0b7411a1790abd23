# Pro-GNN's Nettack graphs of Cora, Citeseer, Polblogs and Pubmed: all targets attacked in one graph.
_target_: graphward.attacks.PublishedNettack
flips_per_target: 5  # 0 to 5
targets: null  # judge all; a count takes the first so many, a list those listed
root: ${paths.data}
adaptive: false  # it cannot adapt to a defense
