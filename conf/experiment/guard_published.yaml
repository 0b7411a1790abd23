# @package _global_
# The GUARD authors' own attacks, replayed on a GCN.
name: guard_published
repeats: 5
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - attack=published_guard attack.method=sga,fga,ig,nettack defense=guard,guard_degree,guard_random
      - - dataset=cora defense.k=200
        - dataset=pubmed defense.k=500
