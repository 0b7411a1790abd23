# Jaccard, which also parts the dissimilar nodes that share a neighbour.
_target_: graphward.defenses.Jaccard2
threshold: auto  # or a number
edges_removed: auto  # a share below 1 or a whole count, in place of a threshold
similarity: auto  # jaccard or cosine
