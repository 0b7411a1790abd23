# Reads the features alone, and learns from a GNN's beliefs. No edge flip after training changes it. See docs/guides/certificates.md.
defaults: [training: default, _self_]
_target_: graphward.models.Distilled
teacher:
  _target_: graphward.models.APPNP
  _partial_: true
teachers: 2  # their beliefs are averaged
purifier: null  # cleans the teachers' graph, as in +defense@model.purifier=mend
rank: 48  # the feature directions that the Gaussian kernel sees
ridge: 3.0
training:  # of the teachers
  input_step: 0.25
