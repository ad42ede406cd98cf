"""The files, processes and environment that tools touch."""

from oven.host.protocol import FileInfo, Host, Process, expand_path

__all__ = ["FileInfo", "Host", "Process", "expand_path"]
