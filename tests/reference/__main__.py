import argparse
from pathlib import Path

import trio

from tests.reference.pages import make_pages

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
COMMAND = "uv run python -m tests.reference"


def main():
    parser = argparse.ArgumentParser(COMMAND, description="Write docs/reference from the code.")
    parser.add_argument("--check", action="store_true", help="only fail if a page is stale")
    check = parser.parse_args().check
    footer = f"\n\nGenerated from the code by `{COMMAND}`.\n"
    wanted = {f"{name}.md": text + footer for name, text in trio.run(make_pages).items()}
    present = {path.name: path.read_text("utf-8") for path in FOLDER.glob("*.md")}
    stale = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
    if check and stale:
        raise SystemExit(f"Stale in docs/reference: {', '.join(stale)}. Run `{COMMAND}`.")
    for name in stale:
        FOLDER.mkdir(exist_ok=True)
        if name in wanted:
            (FOLDER / name).write_text(wanted[name], "utf-8")
        else:
            (FOLDER / name).unlink()


main()
