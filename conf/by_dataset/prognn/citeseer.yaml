smoothness: 1e-4
