# The clean graph, whatever the rate: it can stand beside real attacks in a sweep.
_target_: graphward.attacks.NoAttack
rate: 0
adaptive: false  # it cannot adapt to a defense
