# Removes the edges whose ends have too few features in common.
_target_: graphward.defenses.Jaccard
threshold: auto  # or a number; the paper's is 0.01
edges_removed: auto  # a share below 1 or a whole count, in place of a threshold
similarity: auto  # jaccard or cosine
