# Deletes edges inside classes and connects nodes across them. Reads every label.
_target_: graphward.attacks.DICE
rate: 0.25
insert_share: 0.5
seed: 0
adaptive: false  # it cannot adapt to a defense
