"""Seeded fuzzing of the parsers for rules and commands. bash itself says what a command does."""

import os
import random
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oven_app.safety import programs
from oven_app.safety.parts import take_apart
from oven_app.safety.paths import PathPattern
from oven_app.safety.rules import UNKNOWN, MalformedRule, parse_rules

BASH = shutil.which("bash")
SCRIPTS = int(os.environ.get("OVEN_TEST_FUZZ_SCRIPTS", 300))
# None of these names a real program, and with no `/` every file stays in the test's folder.
PIECES = [
    *("aa", "bb", "cc", "-x", "2", " aa ", " bb ", " ", " ", " ", "\t", "\n", "\r", "é", "v=", "="),
    *(
        ";",
        " && ",
        " || ",
        "|",
        "(",
        ")",
        "{ ",
        "; }",
        "!",
        "#",
        "\\",
        "\\\n",
        "\\ ",
        "'",
        '"',
        "`",
    ),
    *("$(", "$", "$v", "${v}", "${v:-", "}", "{", ",", "$'", "'cc dd'", '"cc dd"', "$(cc)", "`cc`"),
    *(
        ">",
        ">>",
        " > out ",
        " 2>&1 ",
        ">&",
        "&>",
        "<<<",
        " <<E\n",
        " <<'E'\n",
        "\nE\n",
        " <<-E ",
        " <<E",
        " <<'E' ",
        "\ncc\nE\n",
        "$v.$v.",
    ),
]
# With no PATH, bash hands every command to this function.
RECORDER = (
    "command_not_found_handle() { local IFS=$'\\2'; printf '%s\\0' \"$*\" >> \"$LOG\"; }; "
    'PATH=/nonexistent; (eval "$1"); wait'
)


def readable_scripts():
    chance = random.Random(4)
    while True:
        text = "aa " + "".join(chance.choices(PIECES, k=chance.randint(1, 9)))
        script, parts = take_apart(text)
        if script.is_readable and not script.is_opaque:
            yield text, script, parts


def could_be(ran, part):
    values = part.values
    if UNKNOWN in values:
        return ran[: values.index(UNKNOWN)] == values[: values.index(UNKNOWN)]
    return ran == values


@pytest.mark.skipif(
    subprocess.run([BASH, "-c", "((BASH_VERSINFO >= 4))"]).returncode, reason="needs bash 4"
)
def test_bash_does_nothing_that_the_parts_do_not_show(project, tmp_path):
    log, surprises = tmp_path / "log", {}
    for _, (text, script, parts) in zip(range(SCRIPTS), readable_scripts(), strict=False):
        log.write_text("")
        subprocess.run([BASH, "-c", RECORDER, "-", text], env={"LOG": log}, capture_output=True)
        for line in os.fsdecode(log.read_bytes()).split("\0")[:-1]:
            if not any(could_be(line.split("\2"), part) for part in parts):
                surprises[text] = f"ran {line!r}"
        for file in project.iterdir():
            if not {file.name, UNKNOWN} & {word.value for word in script.writes}:
                surprises[text] = f"wrote {file.name!r}"
            file.unlink()
    assert not surprises


WORDS = ["git", "env", "sh", "-c", "find", "-exec", "rg", "grep", "-r", "sed", "-n", "cd", "run"]


@given(st.lists(st.sampled_from(PIECES + [f" {w} " for w in WORDS]) | st.text(max_size=3)))
def test_an_offered_rule_is_one_rule_and_matches_its_command(pieces):
    for part in take_apart("".join(pieces))[1]:
        programs.only_reads(part), programs.discards_work(part), list(programs.possible_paths(part))
        if offer := programs.rule_for(part):
            (rule,) = parse_rules(offer)
            assert rule.pattern and rule.matches_command(part.words_to_allow)


@given(st.lists(st.sampled_from(["bash(", "file_read(", "web_fetch", *"()*,'\" \\\n[?a./"])))
def test_a_rule_is_refused_or_means_the_same_when_saved(pieces):
    try:
        rules = parse_rules("".join(pieces))
    except MalformedRule:
        return
    for rule in rules:
        assert parse_rules(str(rule)) == [rule]


@pytest.mark.parametrize(
    "text",
    ["$(" * 5_000 + ")" * 5_000, "a;" * 5_000, "env " * 5_000, "a" * 1_000_001],
    ids=["deep", "many", "wrapped", "long"],
)
def test_a_command_past_the_limits_is_unreadable(text):
    assert not take_apart(text)[0].is_readable


@pytest.mark.parametrize("body", ["$\\\n(aa)", "E\\\nOF\naa", "a \\\nEOF\n'$(aa)'"])
def test_a_continued_line_in_a_here_document_hides_no_command(body):
    assert not take_apart(f"cat <<EOF\n{body}\nEOF")[0].is_readable


def test_patterns_with_many_wildcards_finish():
    (rule,) = parse_rules(f"bash({'*a' * 50}b)")
    assert not rule.matches_command(["a" * 5_000])
    assert not PathPattern("/", ("**", "a") * 30 + ("b",)).covers("/a" * 200)


EVERYDAY = r"""
git commit -m "$(cat <<'EOF'
Fix `a` (and "b")
EOF
)"
---
python - <<EOF 2>&1 | tail -3
print("$HOME")
EOF
---
cat > Dockerfile <<EOF
RUN a \
  b
EOF
---
cat <<EOF
$(date +%s)
EOF
---
cat > a.py <<'EOF' && python a.py
print(f"{1}")
EOF
---
python - <<'A' | tail -3; cat $a/$b.txt > $c/$d.log
EOFError
A
cat <<EOF > empty
EOF
---
pytest -k 'a or b' tests/test_a.py::test_b[x-1] \
  --maxfail=1 2>&1|tail -n20
---
[ -f a ] && [[ $x =~ ^a(b|c)$ ]] || { echo "no: $?" >&2; exit 1; }
---
for i in $(seq 1 5); do curl -s "localhost:$((8000+i))/a?b=1&c=2" && break; sleep .5; done
---
export A=1 B="$PWD/b":$B; (cd a&&make -j"$(nproc)") &>log & wait $!
---
find . \( -name '*.py' -o -name "*.pyi" \) -print0 | xargs -0 sed -i 's/a\(b\)/\1/'
---
while IFS= read -r line; do echo "${line%%:*} ${#line} ${a[@]} ${b:-x y}"; done < <(git ls-files)
---
case "$1" in a|b*) echo $'x\n';; *) echo `date`;; esac # the end
---
git log --format='%h %s' HEAD~2..@{u} -- src/{a,b}.py; awk '{print $1}' a; grep -c "a$" b
---
A= B=1 node -e "
const a = require('./a'); console.log(\`\${a}\`)
" >out 2>/dev/null
---
f() { local a=(1 2); printf '%s\n' "${a[0]}"; }; if ! f; then time f; fi; cat <<<"é"
"""


def test_everyday_commands_are_readable():
    assert [text for text in EVERYDAY.split("---") if not take_apart(text)[0].is_readable] == []


def test_no_character_after_a_brace_crashes_the_parser():
    for code in range(0x10000, 0x110000, 0x2000):
        for word in (f"{{{chr(code)}}}", f"{{12{chr(code)}"):
            script, (part,) = take_apart(f"echo {word} '{word}' {{1..{chr(code)}}}")
            assert script.is_readable and part.values == ["echo", word, word, UNKNOWN]
