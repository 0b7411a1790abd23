# @package _global_
# The whole suite against the chosen defense and model, on test nodes that arrive after training. See docs/guides/audits.md.
defaults:
  - override /split: inductive
  - override /attack: suite
name: audit
threat: evasion
inductive: true
rate_of: test_edges
repeats: 1
baselines: false
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      # The largest rate comes first, since one run of siege then serves the others.
      - attack.rate=0.5,0.25,0.1,0
    references:
      - defense=none model=gcn
      - defense=none model=mlp attack.rate=0
