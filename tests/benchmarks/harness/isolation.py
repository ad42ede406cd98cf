"""Keeps the contenders off the network: all runs in a namespace that holds only loopback."""

import os
import shutil
import socket
import subprocess
import sys

_RESTARTED = "OVEN_BENCHMARKS_RESTARTED"
_OWN_ADDRESS = "10.0.0.1"


def is_isolated() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def own_address() -> str | None:
    """One that is not loopback by its number, and yet leads only here. None outside a namespace."""
    if _RESTARTED not in os.environ or not is_isolated():
        return None
    subprocess.run(["ip", "address", "replace", f"{_OWN_ADDRESS}/32", "dev", "lo"], check=True)
    return _OWN_ADDRESS


def restart_in_network_namespace() -> None:
    """Replace this process with the same command in a new namespace, if one can be made."""
    if _RESTARTED in os.environ or not shutil.which("unshare"):
        return
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    prefix = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
        command = [*prefix, sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", command, os.environ | {_RESTARTED: "1"})
