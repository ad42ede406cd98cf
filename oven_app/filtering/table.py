"""What each tool's noise looks like. To teach the filter a tool, add a row and a corpus sample."""

_NEVER = "(?!)"


class Row:
    """A row applies if the command runs one of its `programs` or the output has one of its `marks`.

    Each pattern must match a whole line, without colour codes. Make it strict: whatever a test
    prints can end up in the middle of a runner's line.
    """

    def __init__(
        self,
        name: str,
        *,
        programs: tuple[str, ...],
        marks: tuple[str, ...],
        noise: tuple[str, ...] = (),
        report: tuple[str, str] = (_NEVER, _NEVER),
        start: tuple[str, str] = (_NEVER, _NEVER),
        pair: tuple[str, str] = (_NEVER, _NEVER),
        step: str = _NEVER,
        diagnostic: tuple[str, str] | None = None,
    ) -> None:
        self.name = name  # the reason that the model reads
        self.programs, self.marks = programs, marks
        self.noise = "|".join(noise) or _NEVER
        # The first line of a stretch in which nothing is noise, and the first line after it.
        self.report_begins, self.report_ends = report
        # A line that starts or resumes a test, and the test's name in a line. It goes if the test
        # passes, unless the test's own indented output follows it.
        self.start, self.test_name = start
        # Two lines that are noise only one right after the other.
        self.first, self.second = pair
        # A line that the next of its kind outdates. The last says where a failure happened.
        self.step = step
        # A message with its `file` and `place`, and the four lines of source that may follow it.
        self.diagnostic = diagnostic

    def is_marked_in(self, output: str) -> bool:
        return any(mark in output for mark in self.marks)


_NODE_ID = r"[^\s:]+::[\w:.]+(?:\[.*\])?"
_PERCENT = r"\[ *\d+(?:%|/\d+)\]"
_SIZE = r"\([\d.]+ ?(?:bytes|[kKMG]i?B)\)"

TABLE = (
    Row(
        "pytest passes and progress",
        programs=("pytest", "py.test"),
        marks=(" test session starts =", ". [100%]", "  [100%]", " PASSED"),
        noise=(
            rf"{_NODE_ID}(?: <- \S+)? PASSED *(?:{_PERCENT})?",
            rf"(?:\[gw\d+\] (?:{_PERCENT} )?)?PASSED {_NODE_ID} ?",
            rf"(?:\S+\.py )?\.+ *{_PERCENT}",
            r"=+ test session starts =+|cachedir: \S+",
        ),
        report=(
            r"=+ (?:FAILURES|ERRORS|warnings summary) =+",
            r"=+ (?:short test summary info|test session starts|.* in [\d.]+s.*) =+",
        ),
        start=(rf"{_NODE_ID} ", _NODE_ID),
    ),
    Row(
        "unittest passes",
        programs=("unittest", "manage.py test"),
        marks=(") ... ok", "-----\nRan "),
        noise=(r"test\w* \([\w.]+\) \.\.\. ok", r"\.{10,}"),
        report=(r"={70}", r"Ran \d+ tests? in .*"),
        pair=(r"test\w* \([\w.]+\)", r"(?:(?! \.\.\. ).)+ \.\.\. ok"),  # with a docstring
    ),
    Row(
        "Jest passes",
        programs=("jest",),
        marks=("\nTest Suites: ",),
        noise=(r" +[✓√] .*", r" ?PASS +\S+(?: \S+)?(?: \([\d.]+ m?s\))?"),
        report=(r" +(?:● .*|console\.\w+)", r" ?(?:PASS|FAIL) .*|Test Suites: .*"),
    ),
    Row(
        "Vitest passes",
        programs=("vitest",),
        marks=(" RUN  v", "\n Test Files "),
        noise=(r" +✓ .*",),
        report=(r"⎯+ (?:Failed|Unhandled) .*", r" Test Files .*"),
    ),
    Row(
        "go test passes",
        programs=("go test",),
        marks=("=== RUN   ", "\t[no test files]"),
        noise=(
            r" *--- PASS: \S+ \([\d.]+s\)",
            r"=== PAUSE +\S+",
            r"\? +\t\S+\t\[no test files\]",
            r"go: downloading \S+ \S+",
        ),
        start=(r"=== (?:RUN|CONT|NAME) +\S+", r"(?<=RUN   |CONT  |NAME  |PASS: )\S+"),
    ),
    Row(
        "cargo passes and progress",
        programs=("cargo",),
        marks=("\ntest result: ", "   Compiling "),
        noise=(
            r"test \S+(?: - should panic| - .*\(line \d+\))? \.\.\. ok",
            r"\.+ \d+/\d+",
            r" +(?:Compiling|Checking|Downloading|Downloaded|Fresh) [\w-]+ v\S+(?: \(\S+\))?",
        ),
        report=(r"failures:", r"test result: .*"),
    ),
    Row(
        "PHPUnit passes",
        programs=("phpunit", "paratest"),
        marks=(" by Sebastian Bergmann",),
        noise=(r"\.+ +\d+ / \d+ \( *\d+%\)", r" ✔ .*"),
        report=(r"There (?:was|were) \d+ .*:", r"Tests: \d+, .*"),
    ),
    Row(
        "Pest passes",
        programs=("pest", "artisan test"),
        marks=("\n   PASS  Tests\\",),
        noise=(r"  ✓ .*", r" +PASS +[\w\\]+ *"),
        report=(r" +FAILED .*", r" +Tests: .*"),
    ),
    Row(
        "PHPStan progress",
        programs=("phpstan",),
        marks=(" [▓", " [░"),
        noise=(r" *\d+/\d+ \[[▓░=>-]+\] +\d+%(?: +(?:< )?\d+ \w+)? *",),
    ),
    Row(
        "tsc repeats",
        programs=("tsc", "vue-tsc"),
        marks=(" error TS",),
        diagnostic=(
            r"(?P<file>\S[^(:]*)[(:](?P<place>\d+[,:]\d+)(?:\):| -) (?P<message>error TS\d+: .*)",
            r"\n\d+ .*\n +~+\n",
        ),
    ),
    Row(
        "pip progress",
        programs=("pip install", "pip3 install", "pip download"),
        marks=("\nInstalling collected packages: ", "\nRequirement already satisfied: "),
        noise=(
            rf" *(?:Downloading|Using cached) \S+ {_SIZE}",
            r" *[━╸╺]+ +[\d.]+/[\d.]+ \w+ .*",
            r"Requirement already satisfied: \S+ in \S+ \(from .*\)",
            r"  [A-Z][\w .()-]+(?:: started|: finished with status 'done'| \.\.\. done)",
            r"Installing collected packages: .*",
        ),
        step=r"(?:Collecting|Processing) \S+(?: \(from .*\))?",
    ),
    Row(
        "uv progress",
        programs=("uv sync", "uv add", "uv pip install"),
        marks=("\nPrepared ",),
        noise=(rf"Downloading \S+ {_SIZE}", r" Download(?:ed|ing) \S+"),
    ),
    Row(
        "npm progress",
        programs=("npm install", "npm ci"),
        marks=("npm http ",),
        noise=(r"npm http (?:fetch (?:GET|POST) [23]\d\d|cache) .*",),
    ),
    Row(
        "apt progress",
        programs=("apt", "apt-get"),
        marks=("\nPreparing to unpack ",),
        noise=(
            r"(?:Get|Hit):\d+ \S+://.*",
            r"Selecting previously unselected package \S+",
            r"(?:Preparing to unpack|Unpacking|Processing triggers for) .* \.\.\.",
        ),
        step=r"Setting up \S+ \(\S+\) \.\.\.",
    ),
)
