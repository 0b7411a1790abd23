# Pubmed: citations among 19,717 papers, with TF-IDF features.
_target_: graphward.datasets.named.load_named
name: pubmed
root: ${paths.data}
largest_component: true
