# @package _global_
# What the defenses keep against changed features and new nodes. See docs/guides/features-and-injection.md.
defaults:
  - override /dataset: cora
  - override /split: inductive
  - override /attack: suite
name: node_threats
threat: evasion
inductive: true
repeats: 1
baselines: false
save_classifier: false
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - split.seed=15,16,17
      - - attack.bits=3
        - attack.injected=20 attack.edges_each=10
        - attack.rate=0 attack.risk=false
      - - model=gcn defense=none,talos,mend,guard
        - defense=none model=distilled,ballot,mlp
