# Your own graph; docs/reference/file-formats.md has the formats and rules.
_target_: graphward.datasets.files.read_graph
path: null  # a folder with your tables, or one file that holds the graph
edges: null  # the table of edges, in place of a folder
nodes_file: null  # the table of nodes
root: ${paths.data}
largest_component: false
drop_unknown: false  # drop the edges that name unknown ids
source_column: null  # the two ends of an edge, unless they have usual names such as source and target
target_column: null
weight_column: null  # give models this column as edge weights
directed: false  # give models each edge in its own direction only
id_column: null  # of the nodes, unless it is called id
label_column: label  # null reads no labels
feature_columns: null  # the node columns that are features; null takes all without another role
ignore_columns: []  # node columns that are not features
category_columns: []  # node columns that are categories though they look like numbers, such as postcodes
scale: null  # rescale numbers of unlike sizes; null does so except in a .pt file
missing_labels: null  # labels that mean "unlabelled", such as [NA]
fill_missing: null  # the number for an empty feature cell; null adds a flag for gaps
split_column: null  # which of several splits in a .pt or .npz file
# Needed only where a file is ambiguous, and then its error says so.
header: null  # whether the edge list starts with a header
delimiter: null  # comma, semicolon, tab, pipe or space
decimal: null  # point or comma
dates: null  # day_first or month_first
label_case: null  # ignore or exact
encoding: utf-8-sig  # UTF-8, with or without a byte-order mark
