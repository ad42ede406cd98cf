"""The app's one table of background jobs. They outlast a reload and end with the app."""

from functools import partial

from oven.tools.jobs import Jobs
from oven_app.extensions.api import ExtensionApi


def register(api: ExtensionApi) -> None:
    api.provide(api.shared("jobs", lambda: Jobs(partial(api.start_task, lasting=True))))
