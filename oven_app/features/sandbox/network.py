"""The network as confined commands meet it: no host is in reach."""

import re

# The user's proxy is out of reach, and would stand between a command and a local server.
PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
FAILED_CONNECTION = re.compile(
    r"network is unreachable|temporary failure in name resolution|(not|n't|to) resolve host"
    r"|name or service not known|eai_again|enotfound|enetunreach|econnrefused|dns error"
    r"|connection refused|(failed to|not|n't|unable to) connect|temporary failure resolving"
    r"|dial (tcp|unix)|unknownhostexception|no new privileges|from versions: none"
)
