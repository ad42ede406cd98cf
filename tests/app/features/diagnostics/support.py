"""A model that makes the steps it is given, and what it was told after each."""

import os
import shutil
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from oven import AssistantMessage
from oven.testing import call
from tests.app.features import undo_support
from tests.helpers import write


def put(name, content):
    return call("file_write", path=name, content=content)


def edit(name, old, new):
    return call("file_edit", path=name, old_string=old, new_string=new)


def make(project, files):
    for name, text in files.items():
        write(project / name, text)


def install_ty(folder):
    folder.mkdir(parents=True, exist_ok=True)
    try:
        os.link(Path(sys.executable).with_name("ty"), folder / "ty")
    except OSError:  # another file system
        shutil.copy(Path(sys.executable).with_name("ty"), folder)


def since_last_reply(request):
    last = max(n for n, each in enumerate(request.messages) if type(each) is AssistantMessage)
    return [each.text for each in request.messages[last + 1 :]]


@asynccontextmanager
async def driving(disabled=(), **options):
    """Without the receipt, which would send the model back to run the tests."""
    async with undo_support.driving(disabled=["receipt", *disabled], **options) as oven:

        async def step(*calls):
            first = len(oven.provider.requests)
            await oven.turn([undo_support.sh(c) if isinstance(c, str) else c for c in calls])
            oven.results = since_last_reply(oven.provider.requests[first + 1])
            return "\n".join(oven.results)

        oven.step = step
        yield oven
