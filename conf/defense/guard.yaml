# GUARD: cuts the node being classified off from the nodes that attackers favour.
_target_: graphward.defenses.Guard
k: auto  # anchors; auto is 8% of the nodes
seed: 0
alpha: 2.0  # how strongly a high degree counts against a node
weights: surrogate  # or victim, if the model is linear
