"""Small projects with the same 300 tests in each language.

In a failing one, one test has a wrong value, one raises, and both print a line first.
"""

from collections.abc import Iterator

Files = dict[str, str]

AREAS = ["cart", "orders", "invoices", "stock", "shipping", "users", "coupons", "taxes"]
AREAS += ["refunds", "reports"]
VERBS = ["adds", "removes", "rounds", "merges", "rejects", "lists"]
THINGS = ["an_item", "empty_input", "large_amounts", "duplicates", "a_timeout_error"]
WRONG, RAISES = ("orders", "rounds_an_item"), ("taxes", "merges_duplicates")


def _tests(area: str, failing: bool, passes: str, wrong: str, raises: str) -> Iterator[list[str]]:
    """Each test's name and body."""
    special = {WRONG: wrong, RAISES: raises} if failing else {}
    for name in (f"{verb}_{thing}" for verb in VERBS for thing in THINGS):
        yield [name, special.get((area, name), passes)]


def python(failing: bool) -> Files:
    say = "print('total is', 1099)\n        "
    bodies = (
        "self.assertEqual(1100, 1100)",
        f"{say}self.assertEqual(1099, 1100)",
        f"{say}{{}}['vat']",
    )
    return {"tests/__init__.py": ""} | {
        f"tests/test_{area}.py": "import unittest\n\n"
        + f"class Test{area.title()}(unittest.TestCase):\n"
        + "".join(
            f"    def test_{name}(self):\n        {body}\n\n"
            for name, body in _tests(area, failing, *bodies)
        )
        for area in AREAS
    }


def javascript(failing: bool) -> Files:
    say = "console.log('total is', 1099);\n    "
    bodies = "expect(1100).toBe(1100);", f"{say}expect(1099).toBe(1100);", f"{say}null.vat;"
    return {"package.json": '{"name": "shop", "scripts": {"test": "jest --verbose"}}'} | {
        f"tests/{area}.test.js": f"describe('{area}', () => {{\n"
        + "".join(
            f"  test('{name.replace('_', ' ')}', () => {{\n    {body}\n  }});\n"
            for name, body in _tests(area, failing, *bodies)
        )
        + "});\n"
        for area in AREAS
    }


def go(failing: bool) -> Files:
    say = 't.Log("total is", 1099)\n\t'
    bodies = "", f'{say}t.Errorf("got 1099, want 1100")', f'{say}t.Fatal("no vat")'
    return {"go.mod": "module example.com/shop\n\ngo 1.21\n"} | {
        f"{area}/{area}_test.go": f'package {area}\n\nimport "testing"\n\n'
        + "".join(
            f"func Test{name.title().replace('_', '')}(t *testing.T) {{\n\t{body}\n}}\n"
            for name, body in _tests(area, failing, *bodies)
        )
        for area in AREAS
    }


def rust(failing: bool) -> Files:
    say = 'println!("total is 1099");\n        '
    bodies = "assert_eq!(1100, 1100);", f"{say}assert_eq!(1099, 1100);", f'{say}panic!("no vat");'
    modules = (
        f"#[cfg(test)]\nmod {area} {{\n"
        + "".join(
            f"    #[test]\n    fn {name}() {{\n        {body}\n    }}\n"
            for name, body in _tests(area, failing, *bodies)
        )
        + "}\n"
        for area in AREAS
    )
    return {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "fn unused() {}\n" * failing + "".join(modules),
    }


def php(failing: bool) -> Files:
    say, same = 'echo "total is 1099\\n";\n        ', "$this->assertSame"
    bodies = f"{same}(1100, 1100);", f"{say}{same}(1100, 1099);", f"{say}throw new Error('no vat');"
    return {
        f"tests/{area.title()}Test.php": f"<?php\nclass {area.title()}Test"
        + " extends PHPUnit\\Framework\\TestCase {\n"
        + "".join(
            f"    public function test_{name}(): void {{\n        {body}\n    }}\n"
            for name, body in _tests(area, failing, *bodies)
        )
        + "}\n"
        for area in AREAS
    }


def typescript(failing: bool) -> Files:
    """A field was renamed, and its 120 uses were not."""
    uses = "".join(f"export const total{n} = item.cost * {n};\n" for n in range(12))
    field = "price" if failing else "cost"
    return {
        "tsconfig.json": '{"compilerOptions": {"strict": true, "noEmit": true}}',
        "src/item.ts": f"export const item = {{ {field}: 1 }};\n"
        + "export const vat: number = 'none';\n" * failing,
    } | {f"src/{area}.ts": f"import {{ item }} from './item';\n{uses}" for area in AREAS}


def empty(failing: bool) -> Files:
    return {"package.json": '{"name": "shop"}'}
