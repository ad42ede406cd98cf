"""Output over the size limit keeps the cause of a failure."""

import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oven_app.filtering import MAX_CHARS, MAX_UNKNOWN_CHARS, excerpt, filter_output

NAMES = ["".join(letters) for letters in product("bcdfghjklmnp", "aeiou", "rstvwxz", "aeiou")]
GAP = r"\[Lines (\d+) to (\d+) left out\]"


def routine(lines):
    return [f"step {n} of the build is under way" for n in range(lines)]


def delivered(lines, command="./build"):
    return filter_output(command, "\n".join(lines)).text


@pytest.mark.parametrize("stamp", ["", "test\tRun\t2026-01-05T10:00:00.1234567Z ", "#12 3.45 "])
def test_the_one_failing_class_stays_among_those_that_count_no_failures(stamp):
    def ran(name, failures):
        counts = f"Tests run: 4, Failures: {failures}, Errors: 0, Skipped: 0"
        return [f"[INFO] Running shop.{name}Test", f"[INFO] {counts} - in shop.{name}Test"]

    failure = [
        ran("Cart", 1)[1],
        "[ERROR] shop.CartTest.rounds  Time elapsed: 0.01 s  <<< FAILURE!",
        "org.opentest4j.AssertionFailedError: expected: <1099> but was: <1100>",
        *(f"\tat shop.Cart.{name}(Cart.java:12)" for name in NAMES[:15]),
    ]
    passes = [line for name in NAMES for line in ran(name, 0)]
    text = delivered(stamp + line for line in passes[:2000] + failure + passes[2000:])
    assert "\n".join(stamp + line for line in failure) in text
    assert "mention an error" not in text


@pytest.mark.parametrize(
    "common",
    ["ERROR: could not copy {}", "error: {} is missing", "  ✓ throws an error for {}", "{} failed"],
)
@pytest.mark.parametrize(
    "cause",
    ["cp: /out/a.jar: No space left on device", "ld: cannot find -lssl", "the licence has lapsed"],
)
def test_a_rare_line_beats_common_ones(common, cause):
    lines = [common.format(name) for name in NAMES]
    assert cause in delivered([*lines[:1000], cause, *lines[1000:], *routine(500)])


def test_the_first_of_many_failures_stay_whole_and_no_explanation_loses_its_test():
    def report(name):
        source = [f"        total += price_of({item!r})" for item in NAMES[:40]]
        cause = [f">       assert total == {name}", f"E       KeyError: '{name}'"]
        return [f"{'_' * 20} test_{name} {'_' * 20}", "", *source, "_ " * 30, *cause, ""]

    reports = [report(name) for name in NAMES[:34]]
    text = delivered(["=== FAILURES ===", *(line for each in reports for line in each)], "pytest")
    assert all("\n".join(each) in text for each in reports[:10])
    assert all(each[0] in text and each[-2] in text for each in reports)


@pytest.mark.parametrize(("command", "limit"), [("./x", MAX_UNKNOWN_CHARS), ("cat x", MAX_CHARS)])
@pytest.mark.parametrize("width", [5, 80, 3_000, 100_000])
def test_the_room_is_used(command, limit, width):
    lines = [f"{n} ".ljust(width, "x") for n in range(max(60_000 // width, 1))]
    assert 0.95 * limit < len(delivered(lines, command)) <= limit


LINES = st.tuples(
    st.sampled_from(["", "ok", "error: no {}", "  at {}", "1) {}", "warning: {}", "{}"]),
    st.sampled_from(NAMES),
    st.sampled_from([0, 0, 0, 40, 420, 1_100, 5_000]),
)


@settings(max_examples=60)
@given(st.lists(LINES, min_size=20, max_size=60), st.integers(1, 9))
def test_markers_are_exact_and_shorter_than_their_gaps(kinds, times):
    lines = [form.format(name) + "." * padding for form, name, padding in kinds] * times
    text, at = excerpt("\n".join(lines), 4_000), 0
    assert len(text) <= 4_000
    for shown in re.sub(r"\n\[\S+ of the lines left out.*", "", text).split("\n"):
        if gap := re.fullmatch(GAP, shown):
            assert int(gap[1]) == at + 1 and len("\n".join(lines[at : int(gap[2])])) > len(shown)
            at = int(gap[2])
            continue
        cuts = re.findall(r"(\[([\d,]+) characters left out\])", shown)
        saved = [int(count.replace(",", "")) - len(marker) for marker, count in cuts]
        assert all(each > 0 for each in saved) and len(shown) + sum(saved) == len(lines[at])
        assert cuts or shown == lines[at]
        at += 1
    assert at == len(lines)


def test_what_a_command_said_before_its_exit_code_stays():
    said = [f"use {name} instead of -t" for name in NAMES[:6]]
    step = [*said, 'The command "lint" exited with 2.']
    assert "\n".join(step) in delivered([*routine(2000), *step, *routine(2000)])
