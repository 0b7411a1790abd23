# Polblogs: links among 1,222 political blogs, with identity features.
_target_: graphward.datasets.named.load_named
name: polblogs
root: ${paths.data}
largest_component: true
