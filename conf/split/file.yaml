# A JSON, .npz or .pt file with idx_train, idx_val and idx_test, or a folder with a .npy or .pt file for each.
_target_: graphward.datasets.splits.file_split
path: ???
