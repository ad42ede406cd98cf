"""Finding one's way around the `oven` command."""

import subprocess

import pytest

from tests.helpers import run_oven, write

pytestmark = pytest.mark.usefixtures("project")


def test_help_lists_the_subcommands():
    listed = run_oven("--help").stdout.partition("commands (")[2]
    assert {"undo", "doctor", "rpc"} <= {line.split()[0] for line in listed.splitlines()}


def test_flags_may_come_before_a_subcommand_but_a_prompt_is_never_one(tmp_path):
    write(tmp_path / "other/.oven/memory/tone.md", "---\ndescription: terse\n---")
    assert "terse" in run_oven("-C", str(tmp_path / "other"), "mem", "list").stdout
    for words in (["-p", "undo"], ["-p", "--", "--odd"]):
        assert "No model is set up" in run_oven(*words).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("oven se", "sessions"), ("oven --mode pl", "plan"), ("oven undo --pre", "--preview")],
)
def test_bash_completes(typed, offered):
    script = run_oven("completion", "bash").stdout
    press_tab = f"COMP_WORDS=({typed}); COMP_CWORD={len(typed.split()) - 1}; _shtab_oven"
    done = subprocess.run(
        ["bash", "-c", f'{script}\n{press_tab}; echo "${{COMPREPLY[@]}}"'],
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == [offered]
