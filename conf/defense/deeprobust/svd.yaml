# The dense low-rank adjacency of DeepRobust's GCNSVD. Needs the deeprobust extra.
_target_: graphward.defenses.DeepRobustSVD
rank: 50
cutoff: 0.1  # the least weight that counts as an edge, for models that need edges and for the record
