"""The conversation on disk: records, the stores that hold them, and one open session."""
