gamma: 0.2
