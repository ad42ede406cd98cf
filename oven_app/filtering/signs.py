"""What one line says of a failure, whichever program wrote it."""

import re

from .lines import EXHAUSTED, error_pattern, find, trouble_pattern

# A line is the first of these that fits. A HEADING opens the report of one failure, an ERROR is
# written as tools write errors, and a MENTION only holds such a word.
WANTED, HEADING, ERROR, MENTION, WARNING, PLAIN, PASS = range(7)

_READ_CHARS = 400  # of a long line, this much decides its form
_TAG = r"\s*(?:\[\w+\] +)?"  # as in "[info] "
# What a CI service or `docker build` puts before each line.
_STAMP = r"(?:[^\t]*\t[^\t]*\t)?\ufeff?\d+-\d+-\d+T[\d:.]+Z |#\d+ \d+\.\d+ "
_PASS = (
    rf"{_TAG}(?:[✓✔√]|\[\+\] |\[ +OK \]|ok +[\d\t]|(?:--- )?PASS(?:ED)?[: ])"
    r"|.*(?:\.\. ?ok| PASSED(?: +\[[ \d]+%\])?| passed \([^(]*\)\.?)$"
)
_HEADING = (
    rf"{_TAG}(?:_+ [^_ ].* _+$|\d+\) \S|[●✕✗✘⨯×❌] |\[-\] |not ok\b|(?:--- )?FAIL\b|---- .* ----$"
    r"|Traceback \(|panic: |error(?:\[\w+\])?: |ERROR: \w+ \(|Fail(?:ure|ing tests):|Error:$)"
    r"|.*(?:<<< (?:FAILURE|ERROR)|\w FAILED(?: \(.*\))?$|\*\*\* FAILED|\d: (?:fatal )?error: )"
)
# A command's end, whose cause is in the lines above it.
EXIT = r"[Ee]xit(?:ed with| code| status)(?: exit)?(?: code| status)?:? [1-9]|\*\*\* .* Error \d"
_ERROR = (
    r"\b(?:FAIL(?:ED|URES?)?|ERRORS?|FATAL|Killed)\b|ERR!|(?:Error|Exception)(?::|$)|^E   "
    r"|\b(?:[Ee]rror|[Ff]atal|[Ff]ailed)(?:[:\]]| [A-Z]*\d)|panicked|Segmentation|\*\*\* "
    r"|undefined reference|^\S+:\d+:\d+: (?!warning|note)"
    rf"|{EXIT}"
)
# Words that report nothing: in a count of none, in an option, or in the name of a file.
_HARMLESS = (
    r"(?:errors?|fail(?:ed|ures?)?|warnings?)(?:[:=] *0(?![\w.])|(?=[/_-]|\.\w))"
    r"|\b(?:0|no) (?:errors?|fail(?:ed|ures?)|warnings?)"
    r"|[/-]w?(?:error|fail|warn|deprecat)\w*(?!:)\b"
)


def unstamped(line: str) -> str:
    return line[stamp.end() :] if (stamp := re.match(_STAMP, line)) else line


class Signs:
    def __init__(self) -> None:
        self._pass, self._heading = re.compile(_PASS).match, re.compile(_HEADING).match
        self._error, self._harmless = re.compile(_ERROR).search, re.compile(_HARMLESS).sub
        self._exhausted = re.compile(EXHAUSTED)
        self._mention, self._trouble = error_pattern(), trouble_pattern()

    def of(self, line: str) -> int:
        start = unstamped(line[:_READ_CHARS]).rstrip()
        if self._pass(start):
            return PASS
        if self._heading(start):
            return HEADING
        if self._error(start):
            return ERROR
        if find(self._trouble, line) < 0:
            return PLAIN
        said = self._harmless(" ", line.lower())
        if find(self._exhausted, said) >= 0:
            return ERROR
        if find(self._mention, said) >= 0:
            return MENTION
        return WARNING if find(self._trouble, said) >= 0 else PLAIN
