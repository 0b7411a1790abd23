# Gradient-free: asks the real defended model, so it works on any.
_target_: graphward.attacks.Siege
rate: 0.05
adaptive: true  # it always is
seed: 0
labels: ground_truth  # or predicted, which keeps test labels from the search
effort: 3  # scales the number of siege's queries
local_budget: null  # or the share of its degree that the flips at one node may reach
source_class: null  # only nodes of this class count
target_class: null  # a node counts only once it is predicted as this class
targets: null  # a count of random test nodes or a list: each is then attacked alone, and the rate is not used
flips_per_target: degree  # or a count
risk: false  # also write risk.csv: the fewest flips found that change each node
