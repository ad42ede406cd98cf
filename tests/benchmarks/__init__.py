"""Benchmarks of oven beside its peers: `uv run python -m tests.benchmarks --help`.

Each module here is one benchmark: a docstring, and `run(bench)`, which takes a `harness.Bench`.
Times drift between runs, so targets are ratios within one run.
"""
