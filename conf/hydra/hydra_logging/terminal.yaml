# The log of the process that starts a sweep. The launchers' lists of jobs are left out.
version: 1
disable_existing_loggers: false
formatters:
  bare:
    format: "%(message)s"
handlers:
  terminal:
    class: logging.StreamHandler
    formatter: bare
    stream: ext://sys.stderr
root:
  level: WARNING
  handlers: [terminal]
loggers:
  graphward:
    level: INFO
  submitit:
    propagate: false  # it has handlers of its own
  hydra_plugins.hydra_optuna_sweeper:
    level: INFO
