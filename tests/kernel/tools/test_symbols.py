import pytest

from tests.helpers import write

# In each, the lines of the definition end in `@`, which is taken off.
SOURCES = [
    (
        "a.py",
        "A.run",
        "class A:\n  x = 1 # no\n  # why@\n  @cache@\n  def run(s):@\n    1@\n  y = 2",
    ),
    ("a.py", "TABLE", "# apart\n\nTABLE = {@\n}@\n"),
    ("a.js", "A.run", "function A() {}\n/** why */@\nA.prototype.run = function () {@\n};@\n"),
    ("a.js", "adds up", "describe('sum', () => {\n  it('adds up', () => {@\n  });@\n});"),
    ("a.ts", "A.run", "export abstract class A<T> {\n  @log()@\n  run(): T {@\n  }@\n}"),
    ("a.ts", "Shape", "let a;\nexport interface Shape {@\n  x: number@\n}@\n"),
    ("a.tsx", "Page", "let a;\nexport const Page = () => (@\n  <p>it's</p>@\n);@\n"),
    ("a.go", "(a *A) Run", "package a\nfunc Run() {}\n// why@\nfunc (a *A[T]) Run() {@\n}@\n"),
    ("a.rs", "A::run", "fn run() {}\nimpl<T> B for A<T> {\n  /// why@\n  #[x]@\n  fn run() {}@\n}"),
    ("A.java", "A#run", "class A {\n  @Override@\n  void run() {@\n  }@\n}"),
    ("a.c", "run", "int other(void);\nstatic char *@\nrun(int a) {@\n}@\n"),
    ("a.h", "run", "#ifndef A\n/* why */@\nchar *run(int a);@\n#endif\n"),
    ("a.h", "A::run", "namespace n {\nclass API A {\n  int& run() {@\n  }@\n};\n}"),
    ("a.cpp", "n::A::run", "int a;\ntemplate <class T>@\nvoid A<T>::run() {@\n}@\n"),
    ("a.cc", "Suite.Runs", "TEST(Suite, Other) {}\nTEST_F(Suite, Runs) {@\n}@\n"),
]


@pytest.mark.parametrize(("name", "symbol", "source"), SOURCES)
@pytest.mark.parametrize(
    ("ending", "codec"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-16")]
)
async def test_a_definition_is_read_by_name(bench, project, name, symbol, source, ending, codec):
    lines = source.split("\n")
    (project / name).write_bytes(ending.join(each.rstrip("@") for each in lines).encode(codec))
    _, *rows = (await bench.text("file_read", path=name, symbol=symbol)).split("\n")
    assert rows == [f"{n}\t{line[:-1]}" for n, line in enumerate(lines, 1) if line.endswith("@")]


PARSER = """\
class Parser:
    def _parse_drop(self, a, b): ...
    def close(self): ...
class Lexer:
    def close(self): ...
"""


@pytest.mark.parametrize(
    ("symbol", "labels"),
    [
        ("Parser.parse_drop", ["Parser._parse_drop 2-2"]),
        ("def _parse_drop(self, a, b)", ["Parser._parse_drop 2-2"]),
        ("sql.Subclass.parseDrop", ["Parser._parse_drop 2-2"]),
        ("lexer.close()", ["Lexer.close 5-5"]),
        ("close", ["Parser.close 3-3", "Lexer.close 5-5"]),
        ("Lexer, Parser.close", ["Lexer 4-5", "Parser.close 3-3"]),
    ],
)
async def test_a_name_is_taken_as_it_is_meant(bench, project, symbol, labels):
    write(project / "a.py", PARSER)
    rows = (await bench.text("file_read", path="a.py", symbol=symbol)).split("\n")
    assert [row[3:] for row in rows if row.startswith("@@")] == labels


async def test_a_miss_offers_the_member_of_the_class_that_was_named(bench, project):
    write(project / "a.py", "".join(f"class {name}:\n  def invoke(): 1\n" for name in "ABC"))
    assert "Nearest: B.invoke" in await bench.error("file_read", path="a.py", symbol="B.invok")


async def test_a_miss_offers_the_next_step(bench, project):
    write(project / "a.py", PARSER + "def broken(:\n")
    write(project / "a.txt", PARSER)
    assert "Nearest: Parser._parse_drop 2-2" in await bench.error(
        "file_read", path="a.py", symbol="parse_dorp"
    )
    assert "Lexer 4-5" in await bench.error("file_read", path="a.py", symbol="zzz")
    assert "zzz is not defined" in await bench.text("file_read", path="a.py", symbol="Lexer,zzz")
    assert "Use grep" in await bench.error("file_read", path="a.txt", symbol="Parser")
    assert "folder" in await bench.error("file_read", path=".", symbol="Parser")


async def test_long_code_gives_its_outline(bench, project):
    methods = "".join(f"    def m{n}(self):\n" + "        pass\n" * 99 for n in range(30))
    write(project / "a.py", f"import os\nclass A:\n{methods}")
    rows = (await bench.text("file_read", path="a.py")).split("\n")
    assert rows[0] == "1\timport os" and "Outline of 3,002 lines" in rows[1]
    assert (rows[2], rows[3], rows[-1]) == ("2-3002 A", " 3-102 m0", " 2903-3002 m29")
    assert (await bench.text("file_read", path="a.py", symbol="A")).endswith(" 2903-3002 m29")
    assert "\n3\t    def m0" in await bench.text("file_read", path="a.py", offset=1)


async def test_long_data_is_paged(bench, project):
    write(project / "a.py", "DATA = [\n" + "    1234567890,\n" * 3_000 + "]\n")
    for options in ({}, {"symbol": "DATA"}):
        *_, last, note = (await bench.text("file_read", path="a.py", **options)).split("\n")
        assert note.endswith(f"offset={int(last.split()[0]) + 1}.]")
