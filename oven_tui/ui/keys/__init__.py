"""Keys that belong to no one region or dialog."""
