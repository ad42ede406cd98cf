"""What the model is told of `apply_patch`. The rest is loaded with the first patch."""

from typing import TYPE_CHECKING

from attrs import evolve

from oven import Capability, tool
from oven.lazy import lazy
from oven.tooling import Parts

if TYPE_CHECKING:
    from oven.tools import changing
    from oven_app.features.apply_patch import changes, syntax
else:
    changing = lazy("oven.tools.changing")
    changes = lazy("oven_app.features.apply_patch.changes")
    syntax = lazy("oven_app.features.apply_patch.syntax")

GRAMMAR = r"""start: "*** Begin Patch\n" (add | delete | update)+ "*** End Patch" "\n"?
add: "*** Add File: " PATH ("+" LINE)*
delete: "*** Delete File: " PATH
update: "*** Update File: " PATH ("*** Move to: " PATH)? row* "*** End of File\n"?
row: ("@@" | " " | "-" | "+") LINE
PATH: /[^\n]+\n/
LINE: /[^\n]*\n/
"""


@tool(
    Capability.WRITE,
    parts=Parts(
        lambda arguments: syntax.split_patch(arguments["input"]),
        lambda parts: changing.apply(changes.draft_part, parts),
        lambda parts: changing.preview(changes.draft_part, parts),
    ),
    replaces=("file_edit", "file_write"),
)
def apply_patch(input: str) -> None:
    """Change any number of files, all or none. Between `*** Begin Patch` and `*** End Patch`, put
    `*** Add File: PATH` and + lines, `*** Delete File: PATH`, or `*** Update File: PATH`, perhaps
    `*** Move to: PATH`, and hunks. A hunk is `@@`, perhaps with the line of its enclosing
    definition, then lines that start with a space, - or +."""


apply_patch = evolve(apply_patch, spec=evolve(apply_patch.spec, grammar=GRAMMAR))
