# A JSON file with idx_train, idx_val and idx_test.
_target_: graphward.datasets.splits.file_split
path: ???
