"""Writes docs/reference from the code: `uv run python -m tests.reference`."""
