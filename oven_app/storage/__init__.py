"""oven's own home folder, which is always on this machine."""
