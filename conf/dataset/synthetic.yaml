# A generated, Cora-like graph. Needs no network.
_target_: graphward.datasets.synthetic.generate
nodes: 2000
degree: 5  # mean number of neighbours
homophily: 0.85  # share of the edges that join nodes of one class
features: 300  # size of the vocabulary
classes: 5
seed: 0
root: ${paths.data}
largest_component: false
