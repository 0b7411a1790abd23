# Each node aggregates from the k nodes with its highest personalised PageRank.
_target_: graphward.defenses.GDC
alpha: auto  # or the chance of a restart; the published one is 0.15
k: auto  # or a count; the published one is 64
solver: auto  # exact or push
