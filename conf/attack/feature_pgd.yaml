# Nodes edit their own features. See docs/guides/features-and-injection.md.
_target_: graphward.attacks.FeaturePGD
bits: auto  # binary features that each node may flip
radius: auto  # how far each real feature may move. With both auto, 3 and 0.1; beside a number, auto is none
controlled: null  # whose features may change: a list, test, train, unlabelled or all; null is the attacked nodes
columns: null  # the columns that may change, by name or number; null is all
bounds: column  # real features stay in the range of their column, or of the whole matrix
adaptive: false  # true: made against the defended model itself
seed: 0
labels: predicted  # or ground_truth, which reads test labels
loss: probability_margin  # or cross_entropy, masked_cross_entropy, cw, tanh_margin
temperature: auto  # divides the logits; auto is a quarter of the mean margin
epochs: 36
surrogates: 4  # GCNs that the attacker trains
hidden: 16
source_class: null  # only nodes of this class count
target_class: null  # a node counts only once it is predicted as this class
targets: null  # a count of random test nodes or a list: each is then attacked alone, with the whole budget
