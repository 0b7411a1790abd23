# @package _global_
# The suite against each contender, under protocol 1 of docs/results/leaderboard.md.
defaults:
  - override /attack: suite
name: leaderboard
repeats: 1
baselines: false
save_classifier: false
hydra:
  mode: MULTIRUN
  callbacks:
    page:
      _target_: graphward.cli.leaderboard.WritePage
  sweeper:
    cells:
      - attack.risk=false
      # The cells that tell most come first, so that a part of the run is already of use.
      - - dataset=cora,citeseer split.seed=15 threat=evasion attack.rate=0.25,0
        - dataset=cora split.seed=15 threat=poisoning attack.rate=0.05,0
        - dataset=cora,citeseer split.seed=16,17 threat=evasion attack.rate=0.25,0
        - dataset=citeseer split.seed=15 threat=poisoning attack.rate=0.05,0
        - dataset=cora,citeseer split.seed=15,16,17 threat=evasion attack.rate=null
        - dataset=cora,citeseer split.seed=15,16,17 threat=evasion attack.rate=0.1,0.5
        - dataset=cora,citeseer split.seed=16,17 threat=poisoning attack.rate=0.05,0
      - - attack.rate=0,0.05,0.1,0.25,0.5 attack.epochs=30 attack.block_size=100000
        - attack.rate=null attack.bits=3
        - attack.rate=null attack.injected=20 attack.edges_each=10
      - - threat=evasion split=inductive inductive=true rate_of=test_edges
        - threat=poisoning split=random
      - - defense=none model=gcn,mlp,distilled,ballot,rung,gprgnn_adversarial,gprgnn,evennet,gnnguard
        - defense=mend,talos,guard,jaccard,gprgae model=gcn
        - defense=gdc model=softmedian
