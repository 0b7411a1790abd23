# No published settings. Rows of about 260 words, scaled to sum to 1, are too faint to outweigh the weight decay.
hidden: 64
normalise: false
training:
  input_step: 0.5
