defaults:
  - _self_
  - common
  - dataset: file
  - override hydra/job_logging: terminal_only
  - override hydra/hydra_logging: terminal

classifier: ???  # a run's folder, or one that Classifier.save wrote
out: ???  # the CSV file to write: id, predicted, and a probability for each class
overwrite: false  # replace an earlier output; the input is never replaced

hydra:
  output_subdir: null
  run:
    dir: .
  help:
    header: Classify the nodes of a graph with a saved classifier.
