# @package _global_
# The chosen defense and model under transferred and adaptive evasion, beside a GCN and an MLP. See docs/adaptive.md.
name: audit
repeats: 1
baselines: false
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - attack=prbcd attack.labels=ground_truth attack.rate=0,0.02,0.05,0.1,0.15 attack.adaptive=false,true
    references:
      - defense=none model=gcn
      - defense=none model=mlp attack.rate=0
