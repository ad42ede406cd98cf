"""The files, processes and environment that tools touch."""

from oven.host.local import LocalHost
from oven.host.protocol import FileInfo, Host, Process, expand_path
from oven.host.wrapper import HostWrapper

__all__ = ["FileInfo", "Host", "HostWrapper", "LocalHost", "Process", "expand_path"]
