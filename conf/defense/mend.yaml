# Cuts the edges whose ends disagree, then links the nodes that agree most.
_target_: graphward.defenses.Mend
edges_removed: auto  # or a share below 1, or a whole count
neighbours: auto  # links for each node; auto tries 0 and 20
rank: 96  # of the feature embedding
