# The published settings scale the rows, which loses 5 points of validation accuracy with a tenth of the nodes labelled.
normalise: false
training:
  input_step: 0.5
