# The chosen defense and model vote on noisy copies of the graph, which certifies them. Add it with +smoothing=sparse.
_target_: graphward.classifiers.Smoothed
insert: 0.001  # the chance that the noise inserts each absent edge
delete: 0.4  # and that it deletes each present one
samples: 100  # noisy graphs for a prediction
certify_samples: 10000  # further ones for a certificate
confidence: 0.95  # with which each node's certificate holds
bound: multi_class  # or two_class
seed: 0
