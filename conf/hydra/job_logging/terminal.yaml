# Graphward's own notices go to the terminal; those of libraries go only to the job's log file.
version: 1
disable_existing_loggers: false
formatters:
  bare:
    format: "%(message)s"
  dated:
    format: "[%(asctime)s][%(name)s][%(levelname)s] %(message)s"
handlers:
  terminal:
    class: logging.StreamHandler
    formatter: bare
    stream: ext://sys.stderr
  file:
    class: logging.FileHandler
    formatter: dated
    filename: ${hydra.runtime.output_dir}/job.log
    encoding: utf-8
root:
  level: WARNING
  handlers: [file]
loggers:
  graphward:
    level: INFO
    handlers: [terminal]
