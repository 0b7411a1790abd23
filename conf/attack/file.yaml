# A saved perturbation, or a SciPy .npz of the attacked adjacency.
_target_: graphward.attacks.FromFile
path: ???
rate: null  # if set, a file with more flips is refused
adaptive: false  # it cannot adapt to a defense
