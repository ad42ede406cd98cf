"""All that a terminal sees. It uses only the public names of `oven_app`."""
