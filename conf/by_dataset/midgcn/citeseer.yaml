hidden: 64
alpha: 0.55
