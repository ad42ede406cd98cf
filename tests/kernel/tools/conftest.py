from contextlib import aclosing

import pytest

from oven.host import LocalHost
from oven.tools import Jobs
from tests.kernel.tools.workbench import Workbench


@pytest.fixture
async def bench(project, nursery):
    async with aclosing(LocalHost()) as host:
        yield Workbench(host, str(project), Jobs(nursery.start_soon))
