"""Settings: where they come from, and how far each source is trusted."""
