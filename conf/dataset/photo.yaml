# Amazon Photo: 7,487 products that are bought together.
_target_: graphward.datasets.named.load_named
name: photo
root: ${paths.data}
largest_component: true
