# These run the tools of the `dev` extra, so that a commit is checked by the versions that CI uses.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff check, entry: ruff check --fix, language: system, types: [python]}
      - {id: format, name: ruff format, entry: ruff format, language: system, types: [python]}
      - {id: mypy, name: mypy, entry: mypy, language: system, files: ^src/, pass_filenames: false}
      - {id: layers, name: import layers, entry: lint-imports, language: system, files: ^src/, pass_filenames: false}
