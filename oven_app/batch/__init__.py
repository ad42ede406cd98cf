"""Many unattended tasks, each in a checkout of its own, here or on a cluster."""
