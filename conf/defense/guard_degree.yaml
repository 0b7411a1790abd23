# GUARD's baseline: the anchors are the nodes of smallest degree.
_target_: graphward.defenses.GuardDegree
k: auto  # anchors; auto is 8% of the nodes
seed: 0
