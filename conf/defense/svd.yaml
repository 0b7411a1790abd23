# Replaces the adjacency by its best approximation of low rank.
_target_: graphward.defenses.SVD
rank: auto  # or a count; published comparisons use 50, and 100 on Photo and Computers
cutoff: 0.1  # the least weight that counts as an edge, for models that need edges and for the record
