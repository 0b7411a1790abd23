# The edge filter of DeepRobust's GCNJaccard. Needs the deeprobust extra.
_target_: graphward.defenses.DeepRobustJaccard
threshold: 0.01
binary_feature: true  # false takes the cosine
