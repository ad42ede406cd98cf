import subprocess
import sys

import pytest

from oven_app.filtering import Rule, filter_output

CASES = """
import unittest, pytest

def price(n):
    total = n * 100  # the line that every traceback repeats
    return {}["vat" if n < 7 else "tax"]

@pytest.mark.parametrize("n", range(9))
def test_price(n):
    print("    the cart has", "nothing" if n == 4 else "items")
    price(n)

@pytest.mark.parametrize("sql", ["select " + "column, " * 200 + "last"])
def test_other(sql):
    assert not "another cause"

class Prices(unittest.TestCase):
    def test_each(self):
        for n in range(9):
            with self.subTest(n=n):
                price(n)
"""


def run(folder, *arguments):
    (folder / "test_shop.py").write_text(CASES)
    argv, env = [sys.executable, "-m", *arguments], {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def from_pytest(tmp_path_factory):
    return run(tmp_path_factory.mktemp("shop"), "pytest", "-q", "-k", "not Prices")


def test_a_repeated_failure_keeps_its_name_its_error_and_what_is_new(from_pytest):
    text = filter_output("pytest", from_pytest).text
    assert text.count("every traceback repeats") == 1
    assert all(f"_ test_price[{n}] _" in text for n in range(9))
    assert text.count("E       KeyError: 'vat'") == 7 and text.count("E       KeyError: 'tax'") == 2
    assert "    the cart has nothing" in text and '>       assert not "another cause"' in text
    assert "KeyError: 'vat'\n[Likewise: [1] [2] [3] [4] [5] [6]]\nFAILED" in text
    assert max(map(len, text.split("\n"))) < 300


def test_failures_that_were_read_before_are_repeats_but_the_user_s_rules_come_first(from_pytest):
    first = filter_output("pytest", from_pytest).text
    text = filter_output("pytest", from_pytest, already_read=first).text
    assert "every traceback repeats" not in text and "AssertionError" in text
    kept = filter_output("pytest", from_pytest, (Rule(keep=("every traceback",)),)).text
    assert kept.count("every traceback repeats") == 9


def test_a_failure_that_differs_from_the_one_read_stays_whole_unless_in_a_baseline_run(from_pytest):
    earlier = filter_output("pytest", from_pytest).text.replace("n * 100", "n * 10")
    text = filter_output("pytest", from_pytest, already_read=earlier).text
    assert "n * 100" in text and '>       assert not "another cause"' not in text
    text = filter_output("pytest", from_pytest, already_read=earlier, is_baseline=True).text
    assert "n * 100" not in text


@pytest.mark.parametrize(
    ("totals", "is_shown"),
    [
        (["1099", "2044", "2044", "2044"], False),
        (["1099", "2044", "1099"], True),
        (["1099", "109"], True),
        (["1099\nand more", "1099"], True),
        (["0xdeadbeef", "0xcafebabe"], True),
        (["<Cart at 0x7f0000aa>", "<Cart at 0x7f0000bb>"], False),
    ],
)
def test_a_failure_is_folded_only_if_it_is_as_it_was_last_read(totals, is_shown):
    source = "    price = the_price_of(cart)\n" * 15
    failure = f"___ test_it ___\n{source}E   no\n\na.py:3: Error\n--- Captured stdout ---\n"
    read = []
    for total in totals:
        output = f"{failure}total is {total}\n1 failed in 0.1s"
        read.append(filter_output("pytest", output, already_read="\n".join(read)).text)
    assert (f"total is {totals[-1]}" in read[-1]) == is_shown


def test_unittest_s_repeats_are_folded(tmp_path):
    text = filter_output("./check", run(tmp_path, "unittest", "test_shop")).text
    assert (text.count("in test_each"), text.count("KeyError"), text.count("(n=")) == (1, 9, 9)
    assert "FAILED (errors=9)" in text


@pytest.mark.parametrize(
    ("runner", "heading", "indent", "place"),
    [("jest", "  ● ", "    ", "      at "), ("vitest", " FAIL  ", "", " ❯ ")],
)
def test_a_javascript_failure_keeps_its_own_values(runner, heading, indent, place):
    def failure(n, line):
        source = "".join(f"     {at}|   expect(price(cart)).toBe(total);\n" for at in range(5))
        error = f"{indent}Error: no match\n\n{indent}Expected: 1\n{indent}Received: {n}\n"
        return f"{heading}case {n}\n\n{error}\n{source}\n{place}a.test.js:{line}:1\n\n"

    text = filter_output(runner, "".join(failure(n, 3) for n in range(6)) + failure(6, 9)).text
    assert all(f"Expected: 1\n{indent}Received: {n}" in text for n in range(7))
    assert text.count(" 0| ") == 2


def test_a_name_that_spans_lines_becomes_one():
    name = "[21, select\n" + "        column,\n" * 80 + "limit 100]"
    text = filter_output("pytest", f"SUBFAILED{name} a.py::T::test_q - Error: no\n1 failed").text
    first, last = text.split("\n")
    assert first.endswith("limit 100] a.py::T::test_q - Error: no") and len(first) < 220
    assert last == "1 failed"


@pytest.mark.parametrize(("summary", "blocks"), [("1 passed", 2), ("1 failed", 21)])
def test_what_passing_vitest_tests_print_is_given_once(summary, blocks):
    texts = ["Skip: unsupported"] * 20 + ["total is 1099"]
    output = "".join(f"stdout | a.test.ts > case {n}\n{text}\n\n" for n, text in enumerate(texts))
    text = filter_output("vitest", f"{output} Test Files  {summary} (1)").text
    assert text.count("stdout | ") == blocks and "total is 1099" in text


PRINT = "    print('first', 'x' * 5000, 'last')\n"


def test_a_long_function_keeps_its_name_and_the_lines_before_its_failure(tmp_path):
    body = "".join(f"    value_{number} = {number}\n" for number in range(60))
    (tmp_path / "test_long.py").write_text(
        f"def test_long():\n{body}{PRINT}    assert value_59 == 0\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    text = filter_output("pytest -q", output).text
    assert "def test_long():\n    [...]\n        value_51 = 51" in text
    assert "assert 59 == 0" in text
    assert "first xxx" in text and "xxx last" in text and len(text) < 2_000


def test_a_stack_keeps_the_projects_frames_and_the_innermost_of_a_library():
    frames = [f"    at step{n} (/app/node_modules/lib/index.js:{n + 1}:5)" for n in range(12)]
    own = "    at load (/app/src/load.ts:3:9)"
    text = filter_output("npx vitest run", "\n".join(["TypeError: no", *frames, own])).text
    assert text.split("\n") == ["TypeError: no", frames[0], own]


def test_pytests_own_frames_are_left_out():
    own = ".venv/lib/site-packages/pluggy/_caller.py:197: in __call__\n    return self._run(\n"
    rest = "tests/test_a.py:3: in <module>\n    import b\nE   ImportError: b"
    assert filter_output("pytest", own * 8 + rest).text == rest
