"""The one door through which built-in features and users' extensions reach the runtime."""
