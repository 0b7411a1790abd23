# Discards the edges, and links each node to its neighbours in a spectral embedding.
_target_: graphward.defenses.GARNET
rank: 50
k: auto  # or a count; the published one is 30, and 50 on Pubmed
features: auto  # true or false: whether smoothed features join the embedding
gamma: 3e-4  # the least weight of a link
