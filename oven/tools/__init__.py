"""The tools of a coding agent: files, search, shell and web."""

from oven.tooling import Tool
from oven.tools.ask import ask_user
from oven.tools.files import file_edit, file_write
from oven.tools.jobs import Jobs
from oven.tools.reading import file_read
from oven.tools.search import glob, grep
from oven.tools.shell import bash_tool

__all__ = ["Jobs", "builtin_tools"]


def builtin_tools(jobs: Jobs | None = None) -> list[Tool]:
    """With a job table, `bash` can run commands in the background."""
    return [file_read, file_write, file_edit, glob, grep, bash_tool(jobs), ask_user]
