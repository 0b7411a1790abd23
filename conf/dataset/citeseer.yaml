# Citeseer: citations among 2,110 papers, with binary word features.
_target_: graphward.datasets.named.load_named
name: citeseer
root: ${paths.data}
largest_component: true
