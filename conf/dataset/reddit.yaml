# Reddit: 232,965 posts and 57 million edges, with standardised features.
_target_: graphward.datasets.named.load_named
name: reddit
root: ${paths.data}
largest_component: true
