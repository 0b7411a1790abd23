# @package _global_
# Table 2 of the GUARD paper: what each defense costs on the clean graph.
name: guard_clean
repeats: 5
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora,pubmed attack=none model=gcn,sgc
      - - defense=none
        - defense=jaccard defense.threshold=0.01
        - defense=svd defense.rank=50
        - dataset=cora defense=guard,guard_degree,guard_random defense.k=200
        - dataset=pubmed defense=guard,guard_degree,guard_random defense.k=500
