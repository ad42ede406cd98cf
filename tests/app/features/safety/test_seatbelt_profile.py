"""The profile for macOS, read by a model of Seatbelt's rules."""

import re
from fnmatch import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oven_app.features.sandbox.plan import Plan
from oven_app.features.sandbox.seatbelt.profile import profile_for
from oven_app.safety.paths import is_within, parents

HOME, WORK, STATE = "/Users/me", "/Users/me/code/app", "/private/tmp/oven-sandbox-x"
PLAN = Plan(
    workspace=WORK,
    writable=[WORK],
    protected=[f"{WORK}/.git", f"{WORK}/lib/inner/.git"],
    hidden=["/Users", HOME, f"{HOME}/.cargo/credentials.toml", f"{WORK}/api/.env"],
    exempt=[f"{HOME}/.cargo"],
    readable=["/private/tmp/given"],
    needed=[HOME],
    unchanged_for_git=[f"{WORK}/api/.env"],
    links={f"{HOME}/bin/cargo": f"{HOME}/.cargo/bin/cargo"},
    replaced={},
)


def parse(text):
    stack = [[]]
    for token in re.findall(r'#?"[^"]*"|[()]|[^\s()]+', text):
        if token == "(":
            stack.append([])
        else:
            item = stack.pop() if token == ")" else token.lstrip("#").strip('"')
            stack[-1].append(item)
    (rules,) = stack
    return rules


def judge(plan):
    """The last rule that matches decides, and an operation's own rules go before its family's."""
    text, parameters = profile_for(plan, STATE, f"{STATE}/tmp")
    rules = parse(text)

    def matches(condition, path):
        kind, value, *_ = condition
        if kind == "require-all":
            return all(matches(each, path) for each in condition[1:])
        if kind not in ("literal", "subpath", "regex"):
            return False
        value = value if isinstance(value, str) else parameters[value[1]]
        if kind == "regex":
            return bool(re.search(value, path))
        return path == value if kind == "literal" else is_within(path, value)

    def allows(operation, path):
        for is_about in (str.__eq__, fnmatch):
            for verb, *rest in reversed(rules):
                conditions = [each for each in rest if isinstance(each, list)]
                is_meant = any(is_about(operation, n) for n in rest if isinstance(n, str))
                if is_meant and (not conditions or any(matches(c, path) for c in conditions)):
                    return verb == "allow"
        return False

    return allows


@pytest.mark.parametrize(
    ("path", "rights"),
    [
        ("/usr/bin/git", "stat read"),
        (f"{WORK}/new", "stat read write move"),
        (WORK, "stat read write"),
        (f"{WORK}/.git/hooks/pre-commit", "stat read"),
        (f"{WORK}/lib", "stat read write"),
        (f"{WORK}/api", "stat read write"),
        (f"{WORK}/api/.env", "stat"),
        (f"{WORK}-other/file", ""),
        (HOME, "stat"),
        (f"{HOME}/.zshrc", ""),
        (f"{HOME}/bin/cargo", "stat"),
        (f"{HOME}/.cargo/bin/cargo", "stat read"),
        (f"{HOME}/.cargo/credentials.toml", ""),
        ("/private/tmp/other", ""),
        ("/private/tmp/given/file", "stat read"),
        ("/private/var/folders/ab/cd/T/other", ""),
        (f"{STATE}/bin/mktemp", "stat read"),
        (f"{STATE}/tmp", "stat read write"),
        (f"{STATE}/tmp/file", "stat read write move"),
        ("/dev/null", "stat read write"),
        ("/dev/ttys001", ""),
    ],
)
def test_what_a_command_may_do(path, rights):
    operations = {"stat": "read-metadata", "read": "read-data"}
    operations |= {"write": "write-data", "move": "write-unlink"}
    allows = judge(PLAN)
    assert [n for n, full in operations.items() if allows(f"file-{full}", path)] == rights.split()


def test_a_read_only_plan_writes_only_in_the_temporary_folder():
    allows = judge(PLAN._replace(writable=[], protected=[]))
    assert allows("file-read-data", f"{WORK}/a") and not allows("file-write-data", f"{WORK}/a")
    assert allows("file-write-data", f"{STATE}/tmp/a")


def test_no_name_becomes_text_and_no_port_is_open():
    odd = '/work/") (allow default) ("\\\n;é'
    text, parameters = profile_for(PLAN._replace(workspace=odd, writable=[odd]), STATE, STATE)
    assert odd in parameters.values() and "/work" not in text and HOME not in text
    assert "remote tcp" not in text and "remote ip" not in text
    assert set(re.findall(r'\(param "(\w+)"\)', text)) == set(parameters)


paths = st.lists(st.sampled_from("ab"), min_size=1, max_size=4).map(lambda n: "/" + "/".join(n))
some = st.lists(paths, max_size=4)


@given(some, some, some, some, paths)
def test_the_longest_path_decides_as_the_plan_says(writable, protected, hidden, exempt, path):
    plan = Plan("/a", writable, protected, hidden, exempt, [], [], [], {}, {})
    allows, named = judge(plan), {"/a", *writable, *protected, *hidden}
    nearest = next((each for each in (path, *parents(path)) if each in named), None)
    assert allows("file-read-data", path) != plan.hiding()(path)
    assert allows("file-write-data", path) == (nearest in {*writable} - {*protected, *hidden})
