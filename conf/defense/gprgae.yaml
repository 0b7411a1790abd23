# GPR-GAE: an autoencoder, trained without labels, reweights each edge by how real it looks.
# Sized for a CPU. The paper has hidden: 128 and epochs: 2000.
_target_: graphward.defenses.GPRGAE
hidden: 32
hops: 7  # the highest power of the adjacency
rounds: 5  # of reweighting, at most
epochs: 300  # at most; the best on held-out nodes is kept
dropout: 0.5  # the paper has 0.7
lr: 0.01
weight_decay: 1e-4
seed: 0
