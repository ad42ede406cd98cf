"""What `network(HOST)` rules say about a connection. Nothing here looks a name up or connects."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import StrEnum
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from oven_app.safety.rules import NETWORK, Rule, matches

Address = IPv4Address | IPv6Address

# A rule for a service's main host also covers the others that its clients need.
COMPANIONS = {
    "pypi.org": ("files.pythonhosted.org", "pypi.python.org"),
    "registry.npmjs.org": ("registry.yarnpkg.com", "repo.yarnpkg.com"),
    "crates.io": ("index.crates.io", "static.crates.io"),
    "proxy.golang.org": ("sum.golang.org",),
    "rubygems.org": ("index.rubygems.org",),
    "repo.maven.apache.org": ("repo1.maven.org",),
    "plugins.gradle.org": ("plugins-artifacts.gradle.org",),
    "github.com": (
        "codeload.github.com",
        *(f"{name}.githubusercontent.com" for name in ("raw", "objects", "release-assets")),
    ),
}
# No stranger can own such a name, and so none can point it at the user's network.
_PRIVATE_ZONES = (".localhost", ".local", ".internal", ".test", ".lan", ".corp", ".home.arpa")
_METADATA = ("100.100.100.200", "168.63.129.16", "fd00:ec2::254")  # those that are not link-local
_NAT64 = ip_network("64:ff9b::/96")
_STAND_INS = ip_network("198.18.0.0/15")  # some VPN clients answer every look-up from this range


class Place(StrEnum):
    PUBLIC = "a public address"
    PRIVATE = "a private address"
    THIS_MACHINE = "this machine"
    METADATA = "a link-local or metadata address"


class Target(NamedTuple):
    host: str  # in lower case, with no last dot and no brackets
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        if address := address_of(self.host):
            return address.is_loopback or address.is_unspecified
        return f".{self.host}".endswith(".localhost")

    @property
    def is_in_private_zone(self) -> bool:
        is_single_label = not re.search("[.:]", self.host)
        return is_single_label or self.host.endswith(_PRIVATE_ZONES)


def address_of(host: str) -> Address | None:
    """None for a name. An IPv4 address that is wrapped in an IPv6 one comes out unwrapped."""
    with suppress(ValueError):
        address = ip_address(host.partition("%")[0])
        if isinstance(address, IPv4Address):
            return address
        if address in _NAT64:
            return IPv4Address(address.packed[-4:])
        return address.ipv4_mapped or address.sixtofour or address
    return None


def plain_host(host: str) -> str:
    host = host.lower().rstrip(".")
    return str(address_of(host) or host)


def place_of(address: Address, own: Collection[Address] = ()) -> Place:
    """`own` holds addresses of this machine's interfaces, which may be public ones."""
    if address.is_link_local or str(address) in _METADATA:
        return Place.METADATA
    if address.is_loopback or address.is_unspecified or address in own:
        return Place.THIS_MACHINE
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    is_global = address.is_global and not (address.is_multicast or address.is_reserved)
    return (
        Place.PUBLIC
        if (is_global and not is_site_local) or address in _STAND_INS
        else Place.PRIVATE
    )


def host_and_port(rule: Rule) -> Target:
    """The port is 0 where the rule gives none."""
    if match := re.fullmatch(r"\[(.*)\](?::(\d+))?|([^:]*):(\d+)", rule.pattern):
        return Target(plain_host(match[1] or match[3]), int(match[2] or match[4] or 0))
    return Target(plain_host(rule.pattern or "*"), 0)


def covering(rules: Iterable[Rule], target: Target) -> Rule | None:
    for rule in rules:
        host, port = host_and_port(rule)
        is_named = matches(target.host, host) or target.host in COMPANIONS.get(host, ())
        if is_named and port in (0, target.port):
            return rule
    return None


def opens(rules: Iterable[Rule], target: Target, address: Address, place: Place) -> bool:
    """Whether allow rules that cover a name also let it lead to this address.

    Whoever owns a public name decides where it leads, so a rule for that name alone is not enough.
    """
    if place is Place.PUBLIC:
        return True
    for host, port in map(host_and_port, rules):
        if port not in (0, target.port):
            continue
        is_range = place is Place.PRIVATE and re.fullmatch(r"(\d+\.)+\*", host)
        if host == str(address) or (is_range and matches(str(address), host)):
            return True
        is_own_rule = host == target.host and (port or target.is_in_private_zone)
        if is_own_rule and place is not Place.METADATA:
            return True
    return False


def rule_for(target: Target) -> Rule:
    """The rule to offer before the name is looked up."""
    address = address_of(target.host)
    if address and place_of(address) is not Place.PUBLIC:
        return Rule(NETWORK, str(target))
    main = (host for host, others in COMPANIONS.items() if target.host in others)
    return Rule(NETWORK, next(main, target.host))


def own_rule_for(target: Target, address: Address, place: Place) -> Rule:
    """The narrowest rule that `opens` accepts."""
    host = str(address) if place is Place.METADATA else target.host
    return Rule(NETWORK, str(Target(host, target.port)))
