# Amazon Computers: 13,381 products that are bought together.
_target_: graphward.datasets.named.load_named
name: computers
root: ${paths.data}
largest_component: true
