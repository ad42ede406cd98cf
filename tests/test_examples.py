import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTS = {
    "drive_the_actor.py": "completed Spaces it is.\ncompleted Done.\nidle\n",
    "two_observers.py": r"((quick|slow) \(\d pieces\): Both observers .* sentence.\n){2}",
    "add_a_tool.py": "There are 2 long words.\n",
    "from_asyncio.py": "main is green\n",
}


@pytest.mark.parametrize("example", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_the_example_runs(example, project):
    done = subprocess.run([sys.executable, EXAMPLES / example], capture_output=True, text=True)
    assert done.stderr == ""
    assert re.fullmatch(PRINTS[example], done.stdout)
