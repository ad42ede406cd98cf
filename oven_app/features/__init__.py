"""Each module here is an optional feature, with a `register(api)`. None imports another."""
