# New nodes in rounds, linked to victims of low degree. See docs/guides/features-and-injection.md.
_target_: graphward.attacks.TDGIA
injected: 60  # new nodes
edges_each: 20
bounds: column  # real features stay in the range of their column, or of the whole matrix
homophily: auto  # the weight of a new node's likeness to its neighbours; auto is 0, or tuned against a known purifier
adaptive: false  # true: made against the defended model itself
seed: 0
labels: predicted  # or ground_truth, which reads test labels
loss: probability_margin  # or cross_entropy, masked_cross_entropy, cw, tanh_margin
temperature: auto  # divides the logits; auto is a quarter of the mean margin
epochs: 50  # of each round
rounds: 5
surrogates: 1  # GCNs that the attacker trains
hidden: 64
local_budget: null  # or the share of its degree that the new edges at one node may reach
source_class: null  # only nodes of this class count
target_class: null  # a node counts only once it is predicted as this class
targets: null  # a count of random test nodes or a list: each is then attacked alone, with the whole budget
