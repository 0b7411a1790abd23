# ogbn-arxiv: citations among 169,343 papers. Needs graphward[ogb].
_target_: graphward.datasets.named.load_named
name: arxiv
root: ${paths.data}
largest_component: true
