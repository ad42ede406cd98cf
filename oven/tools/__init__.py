"""The tools of a coding agent: files, search, shell and web."""

from collections.abc import Callable

from oven.tooling import Tool
from oven.tools.ask import ask_user
from oven.tools.files import file_edit, file_read, file_write
from oven.tools.jobs import Jobs
from oven.tools.search import glob, grep
from oven.tools.shell import bash_tool

__all__ = ["Jobs", "builtin_tools"]


def builtin_tools(
    jobs: Jobs | None = None, only_reads: Callable[[str], bool] | None = None
) -> list[Tool]:
    """With a job table, `bash` can run commands in the background.

    A command runs beside the other calls of its reply only if `only_reads` says so of its text.
    """
    return [file_read, file_write, file_edit, glob, grep, bash_tool(jobs, only_reads), ask_user]
