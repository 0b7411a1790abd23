# Removes the edges that add least to the graph's global homophily.
_target_: graphward.defenses.Talos
alpha: auto  # or a number in [0, 1), in units of 1/ρ(A)
edges_removed: auto  # or a share below 1, or a whole count
similarity: auto  # jaccard or cosine
solver: auto  # exact or sketch
landmarks: 512  # of the sketch
