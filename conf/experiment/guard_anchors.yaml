# @package _global_
# GUARD's two settings on Cora, against an attacker who does and does not know the anchors.
name: guard_anchors
repeats: 3
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora attack=sga attack.targets=1000 attack.adaptive=false,true defense.k=25,50,100,200,400
      - - defense=guard defense.alpha=0.5,2
        - defense=guard_degree,guard_random
