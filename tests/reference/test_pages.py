import subprocess
import sys
from pathlib import Path


def test_the_reference_pages_match_the_code():
    # In a process of its own, as other tests define commands and events too.
    command = [sys.executable, "-m", "tests.reference", "--check"]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
