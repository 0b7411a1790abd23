# Your own graph; docs/file-formats.md has the formats and rules.
_target_: graphward.datasets.files.read_graph
path: ???  # a folder with edges.csv or LINQS text, or a .npz, .pt or .graphml file
root: ${paths.data}
largest_component: false
drop_unknown: false  # drop the edges that name unknown ids
label_column: label  # null reads no labels
feature_columns: null  # the node columns that are features; null takes all without another role
ignore_columns: []  # node columns that are not features
missing_labels: null  # labels that mean "unlabelled", such as [NA]
fill_missing: null  # the number for an empty feature cell
split_column: null  # which of several splits in a .pt file
# Needed only where a file is ambiguous, and then its error says so.
header: null  # whether the edge list starts with a header
delimiter: null  # comma, semicolon, tab, pipe or space
decimal: null  # point or comma
encoding: utf-8-sig  # UTF-8, with or without a byte-order mark
