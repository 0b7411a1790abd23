defaults:
  - _self_
  - common
  - dataset: file
  - split: auto
  - defense: talos
  - override hydra/job_logging: terminal_only
  - override hydra/hydra_logging: terminal

out: ???  # the folder for edges.csv, scores.csv and result.json
metric: auto  # any but accuracy makes all classes count alike when settings are chosen
tolerance: 0  # the validation score that auto may spend on protection; at 0 a clean graph is left alone
overwrite: false  # replace an earlier output; the input is never replaced

hydra:
  output_subdir: null
  run:
    dir: .
  help:
    header: Score a graph's edges, and write it without the suspect ones.
