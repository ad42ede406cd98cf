"""The judging of hosts and addresses. Nothing here looks a name up or connects."""

import pytest

from oven_app.safety.hosts import Place, Target, address_of, covering, opens, place_of, rule_for
from oven_app.safety.rules import MalformedRule, parse_rules

PLACES = {
    Place.PUBLIC: "93.184.215.14 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808 198.18.0.7",
    Place.THIS_MACHINE: "127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1 2002:7f00:1:: 8.8.4.4",
    Place.PRIVATE: "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 fec0::1 224.0.0.1 0.1.2.3 "
    "255.255.255.255 64:ff9b::a00:1 ::7f00:1",
    Place.METADATA: "169.254.169.254 fe80::1%eth0 ::ffff:169.254.169.254 fd00:ec2::254",
}


@pytest.mark.parametrize("place", PLACES)
def test_where_an_address_lies(place):
    own = [address_of("8.8.4.4")]
    found = {text: place_of(address_of(text), own) for text in PLACES[place].split()}
    assert found == dict.fromkeys(found, place)


@pytest.mark.parametrize(
    ("pattern", "host", "is_covered"),
    [
        ("Example.COM.", "example.com", True),
        ("example.com", "www.example.com", False),
        ("*.example.com", "a.b.example.com", True),
        ("*.example.com", "badexample.com", False),
        ("example.com:443", "example.com", True),
        ("example.com:80", "example.com", False),
        ("pypi.org", "files.pythonhosted.org", True),
        ("files.pythonhosted.org", "pypi.org", False),
        ("crates.io", "index.crates.io", True),
        ("[0:0::1]:443", "::1", True),
        ("fd12::1", "fd12::1", True),
    ],
)
def test_what_a_rule_covers(pattern, host, is_covered):
    assert bool(covering(parse_rules(f"network({pattern})"), Target(host, 443))) is is_covered


@pytest.mark.parametrize(
    ("pattern", "host", "address", "is_opened"),
    [
        ("*", "example.com", "93.184.215.14", True),
        ("*", "example.com", "10.0.0.1", False),
        ("*:443", "example.com", "10.0.0.1", False),
        ("example.com", "example.com", "127.0.0.1", False),
        ("example.com:443", "example.com", "10.0.0.1", True),
        ("pypi.org:443", "files.pythonhosted.org", "10.0.0.1", False),
        ("10.0.0.1", "example.com", "10.0.0.1", True),
        ("10.*", "example.com", "10.0.0.1", True),
        ("*.corp", "wiki.corp", "10.0.0.1", False),
        ("wiki.corp", "wiki.corp", "10.0.0.1", True),
        ("nexus", "nexus", "127.0.0.1", True),
        ("meta.internal:443", "meta.internal", "169.254.169.254", False),
        ("169.*", "meta.internal", "169.254.169.254", False),
        ("169.254.169.254", "meta.internal", "169.254.169.254", True),
    ],
)
def test_a_private_address_needs_a_rule_of_its_own(pattern, host, address, is_opened):
    rules, address = parse_rules(f"network({pattern})"), address_of(address)
    assert opens(rules, Target(host, 443), address, place_of(address)) is is_opened


def test_the_offered_rule_is_for_a_package_managers_main_host():
    assert str(rule_for(Target("static.crates.io", 443))) == "network(crates.io)"
    assert str(rule_for(Target("fd12::1", 80))) == "network([fd12::1]:80)"


@pytest.mark.parametrize(
    "pattern",
    ["https://a.org", "a.org/b", "a.org:0", "a.org:70000", ".a.org", "10.0.0.0/8", "ü.de"],
)
def test_a_rule_that_could_match_nothing_is_refused(pattern):
    with pytest.raises(MalformedRule, match="HOST:PORT"):
        parse_rules(f"network({pattern})")
