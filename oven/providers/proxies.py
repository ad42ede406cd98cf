"""Which proxy, if any, the environment names for a URL. Slow to import."""

import ipaddress
import urllib.request
from contextlib import suppress

import httpx

from oven.errors import Fault
from oven.providers.failures import Failure
from oven.providers.tls import tls_context


def proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    if is_loopback(url.host):
        return None
    proxies = urllib.request.getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    if scheme not in proxies or _is_exempt(url, proxies.get("no", "")):
        return None
    address = proxies[scheme] if "://" in proxies[scheme] else f"http://{proxies[scheme]}"
    try:
        tls = tls_context("https") if address.startswith("https:") else None
        return httpx.Proxy(address, ssl_context=tls)
    except (httpx.InvalidURL, ValueError):
        summary = f"cannot be reached through the proxy in {scheme.upper()}_PROXY"
        advice = "Give it an http://, https:// or socks5:// address, or unset it."
        raise Failure(summary, advice, Fault.REJECTED) from None


def _is_exempt(url: httpx.URL, no_proxy: str) -> bool:
    """urllib knows no *.example.com, no ranges of addresses, and no IPv6 without brackets."""
    for entry in map(str.strip, no_proxy.lower().split(",")):
        if entry.startswith("*") and url.host.endswith(entry[1:]):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(url.host) in ipaddress.ip_network(entry, strict=False):
                return True
    return bool(urllib.request.proxy_bypass(url.netloc.decode()))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
