alpha: 1e-4
beta: 5.0
smoothness: 0
