# The GUARD authors' attacks on Cora and Pubmed: 1,000 targets, each attacked alone.
_target_: graphward.attacks.PublishedGuard
method: sga  # fga, ig or nettack
targets: null  # all; a count takes the first so many, a list those listed
root: ${paths.data}
adaptive: false  # it cannot adapt to a defense
