# @package _global_
# The GUARD paper on arXiv and Reddit, where only SGA is run.
name: guard_large
repeats: 1
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - attack=sga attack.targets=1000 defense=guard,guard_degree,guard_random
      - - dataset=arxiv defense.k=10000
        - dataset=reddit defense.k=20000
      - - model=sgc
        - dataset=arxiv model=gcn model.hidden=256 model.layers=3
        - dataset=reddit model=gcn
