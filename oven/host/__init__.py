"""The files, processes and environment that tools touch."""

from oven.host.local import LocalHost
from oven.host.protocol import FileInfo, Host, Process, Talk, expand_path
from oven.host.wrapper import HostWrapper

__all__ = ["FileInfo", "Host", "HostWrapper", "LocalHost", "Process", "Talk", "expand_path"]
