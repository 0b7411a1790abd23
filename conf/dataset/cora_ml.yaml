# Cora-ML: citations among 2,810 papers, with real-valued word features.
_target_: graphward.datasets.named.load_named
name: cora_ml
root: ${paths.data}
largest_component: true
