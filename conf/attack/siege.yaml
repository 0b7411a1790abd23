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
# Give bits, radius or injected to attack features or by new nodes. The rate and risk are then not used.
bits: null  # binary features that each node may flip
radius: null  # how far each real feature may move
controlled: null  # whose features may change: a list, test, train, unlabelled or all; null is the attacked nodes
columns: null  # the columns that may change, by name or number; null is all
injected: null  # new nodes
edges_each: null  # of each new node; null is 20
bounds: null  # real features stay in the range of their column, or with matrix in that of all
