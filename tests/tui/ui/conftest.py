import contextlib
import os

import pytest

from tests.helpers import OVEN
from tests.servers import ModelServer
from tests.tui.ui.pseudo_terminal import PseudoTerminal


@pytest.fixture
def open_ui(project):
    """Starts the real program on a terminal. Returns that, and its scripted model server."""
    with contextlib.ExitStack() as stack:

        def start(script=(), *arguments, env=None, wait=True, **size):
            server = stack.enter_context(ModelServer(script))
            environment = {**os.environ, **server.env(), **(env or {})}
            ui = stack.enter_context(PseudoTerminal([OVEN, *arguments], environment, **size))
            if wait:
                ui.wait_for("test-model")
            return ui, server

        yield start
