# Cora as in the Graph Robustness Benchmark: 2,680 papers, real features and a fixed split. Its protocol is experiment=grb.
_target_: graphward.datasets.grb.load_grb_cora
root: ${paths.data}
largest_component: false
difficulty: full  # or easy, medium, hard: the third of the test nodes with low, middling or high degree
