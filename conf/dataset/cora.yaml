# Cora: citations among 2,485 papers, with binary word features.
_target_: graphward.datasets.named.load_named
name: cora
root: ${paths.data}
largest_component: true
