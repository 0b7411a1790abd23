# Pro-GNN's Metattack graphs of Cora, Citeseer, Polblogs and Pubmed.
_target_: graphward.attacks.Published
rate: 0.25  # 0, 0.05, 0.1, 0.15, 0.2 or 0.25
root: ${paths.data}
adaptive: false  # it cannot adapt to a defense
