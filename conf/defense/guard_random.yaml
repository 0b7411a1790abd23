# GUARD's baseline: the anchors are drawn uniformly.
_target_: graphward.defenses.GuardRandom
k: auto  # anchors; auto is 8% of the nodes
seed: 0
