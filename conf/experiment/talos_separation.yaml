# @package _global_
# Figure 4 of the Talos paper: how far the scores of inserted edges lie from those of honest ones.
name: talos_separation
repeats: 1
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora,photo,computers attack.rate=0.25
      - attack=pgd attack.surrogate=talos attack.loss=cross_entropy attack.temperature=1 attack.labels=ground_truth threat=poisoning
      - - defense=jaccard
        - defense=talos defense.alpha=0.3,0.7
