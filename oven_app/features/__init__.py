"""Each module or folder here is one feature, with a `register(api)` like any extension's."""
