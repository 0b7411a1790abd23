# A saved perturbation, or an attacked graph as .npz, .pt or .npy.
_target_: graphward.attacks.FromFile
path: ???
rate: null  # if set, a file with more flips is refused
adaptive: false  # it cannot adapt to a defense
targets: null  # the nodes that it was made for, such as [3,17]; null judges all test nodes
# With one of these, a file that changes more is refused.
bits: null  # binary features that each node may flip
radius: null  # how far each real feature may move
controlled: null  # whose features may change: a list, test, train, unlabelled or all; null is the attacked nodes
columns: null  # the columns that may change, by name or number; null is all
injected: null  # new nodes
edges_each: null  # of each new node; null is 20
bounds: null  # real features stay in the range of their column, or with matrix in that of all
