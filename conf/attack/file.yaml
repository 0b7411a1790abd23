# A saved perturbation, or an attacked graph as .npz, .pt or .npy.
_target_: graphward.attacks.FromFile
path: ???
rate: null  # if set, a file with more flips is refused
adaptive: false  # it cannot adapt to a defense
targets: null  # the nodes that it was made for, such as [3,17]; null judges all test nodes
