_target_: graphward.defenses.NoDefense
