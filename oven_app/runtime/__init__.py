"""The actor, and the parts of one running app."""
