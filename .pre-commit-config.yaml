# The hooks use the tools pinned in uv.lock, so they agree with CI.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: uv run ruff check --fix --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: uv run ruff format --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: mypy
        name: mypy
        entry: uv run mypy
        language: system
        files: ^sclabel/
        pass_filenames: false
      - id: import-layers
        name: import layers
        entry: uv run lint-imports
        language: system
        files: ^sclabel/
        pass_filenames: false
