# For a command that has no run folder to keep a log in.
version: 1
disable_existing_loggers: false
handlers:
  terminal:
    class: logging.StreamHandler
    stream: ext://sys.stderr
root:
  level: ERROR
loggers:
  graphward:
    level: INFO
    handlers: [terminal]
