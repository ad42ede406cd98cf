"""Pure functions from text to styled lines."""
