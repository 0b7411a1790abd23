# New nodes take bounded votes from their neighbours, which gives an exact certificate. See docs/guides/certificates.md.
defaults: [training: default, _self_]
_target_: graphward.models.Ballot
caution: 0.2  # from 0 to 1; more gives up clean accuracy for certified accuracy
teacher:
  _target_: graphward.models.APPNP
  _partial_: true
teachers: 2  # their beliefs are averaged
purifier: null  # cleans the teachers' graph, as in +defense@model.purifier=mend
rank: 48  # the feature directions that the Gaussian kernel sees
ridge: 3.0
training:  # of the teachers
  input_step: 0.25
