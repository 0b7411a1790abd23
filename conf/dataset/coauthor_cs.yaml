# Coauthor CS: 18,333 authors, with keyword counts.
_target_: graphward.datasets.named.load_named
name: coauthor_cs
root: ${paths.data}
largest_component: true
