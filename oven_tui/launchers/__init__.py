"""`oven claude` and `oven codex`: a vendor's own program, with a profile and the output filter."""
