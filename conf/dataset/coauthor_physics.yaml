# Coauthor Physics: 34,493 authors, with keyword counts.
_target_: graphward.datasets.named.load_named
name: coauthor_physics
root: ${paths.data}
largest_component: true
