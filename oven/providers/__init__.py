"""Models behind HTTP: one transport, and one codec without I/O for each wire format."""

from oven.providers.client import connect, get_json
from oven.providers.endpoint import APIS, EFFORTS, Api, Endpoint, Quirks

__all__ = ["APIS", "EFFORTS", "Api", "Endpoint", "Quirks", "connect", "get_json"]
