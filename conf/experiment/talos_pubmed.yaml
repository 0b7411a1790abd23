# @package _global_
# Figure 3 of the Talos paper: Pubmed under PR-BCD.
name: talos_pubmed
repeats: 3
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=pubmed attack=prbcd attack.labels=ground_truth attack.rate=0,0.01,0.05,0.1 model.hidden=64
      - - model=gcn defense=none,gdc,jaccard,talos
        - model=softmedian model.temperature=1 defense=gdc,talos
