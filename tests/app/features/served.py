"""Pointing `open_app` at a test server."""


def settings_for(server, api="openai-chat", **changes):
    variables = server.env(api).items()
    return {name.removeprefix("OVEN_").lower(): value for name, value in variables} | changes
