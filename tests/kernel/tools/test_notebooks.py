import json

import pytest


def code(source, *outputs):
    cell = {"cell_type": "code", "execution_count": 1, "id": str(len(source)), "metadata": {"a": 1}}
    return cell | {"outputs": list(outputs), "source": source.splitlines(keepends=True)}


PLOT = {"output_type": "display_data", "data": {"image/png": "AAAA" * 500}, "metadata": {}}
FAILURE = {"output_type": "error", "ename": "E", "evalue": "", "traceback": ["\x1b[31mBoom\x1b[0m"]}
CELLS = [
    {"cell_type": "markdown", "id": "title", "metadata": {}, "source": ["Café\n", "# %% [code]"]},
    code('plot("a")\nshow()', PLOT),
    code("1 / 0", FAILURE),
]
VIEW = """\
# %% [markdown] cell 1
Café
\\# %% [code]
# %% [code] cell 2
plot("a")
show()
# %% [output]
(image/png)
# %% [code] cell 3
1 / 0
# %% [output]
Boom"""


def saved(cells=CELLS, minor=5, **layout):
    content = {"cells": cells, "metadata": {"k": "v"}, "nbformat": 4, "nbformat_minor": minor}
    return json.dumps(content, **{"indent": 1, "ensure_ascii": False} | layout) + "\n"


@pytest.fixture
def notebook(project):
    (project / "a.ipynb").write_text(saved())
    return project / "a.ipynb"


@pytest.fixture
def edit(bench, notebook):
    async def cells_after(old, new):
        await bench.text("file_edit", path="a.ipynb", old_string=old, new_string=new)
        return json.loads(notebook.read_bytes())["cells"]

    return cells_after


async def test_a_notebook_is_read_as_its_cells(bench, notebook):
    rows = (await bench.text("file_read", path="a.ipynb")).split("\n")
    assert rows == [f"{number}\t{line}" for number, line in enumerate(VIEW.split("\n"), 1)]


@pytest.mark.parametrize("layout", [{}, {"indent": None}, {"indent": "\t", "ensure_ascii": True}])
@pytest.mark.parametrize(("ending", "codec"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
async def test_an_edit_changes_nothing_else(edit, notebook, layout, ending, codec):
    notebook.write_bytes(saved(**layout).replace("\n", ending).encode(codec))
    await edit('plot("a")', 'plot("b")')
    expected = saved(**layout).replace(r"\"a\"", r"\"b\"")
    assert notebook.read_bytes() == expected.replace("\n", ending).encode(codec)


async def test_cells_can_be_added_removed_and_retyped(edit):
    cells = await edit("# %% [code] cell 2\n", "# %% [code] cell 2\nx = 1\n# %% [code] cell 2\n")
    new = cells.pop(1)
    assert cells == CELLS and new.pop("id") not in [cell["id"] for cell in CELLS]
    blank = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    assert new == blank | {"source": ["x = 1"]}
    assert await edit("# %% [code] cell 2\nx = 1\n", "") == CELLS
    *_, last = await edit("[code] cell 3\n1 / 0\n# %% [output]\nBoom", "[markdown] cell 3\nGone")
    assert last == {"cell_type": "markdown", "id": "5", "metadata": {"a": 1}, "source": ["Gone"]}


async def test_an_older_format_gets_no_cell_id(edit, notebook):
    notebook.write_text(saved(minor=4))
    assert "id" not in (await edit("Boom", "Boom\n# %% [raw]\nnew"))[-1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Boom", "Boom\nprint(1)", "output cannot be changed"),
        ("# %% [markdown] cell 1\n", "", "before its first cell"),
        ("# %% [markdown] cell 1\n", "# %% [output]\n", "before its first cell"),
    ],
)
async def test_text_that_no_cell_would_hold_is_refused(bench, notebook, old, new, cause):
    assert cause in await bench.error("file_edit", path="a.ipynb", old_string=old, new_string=new)
    assert notebook.read_text() == saved()


async def test_a_notebook_is_written_as_cells_or_as_valid_json(bench, project):
    await bench.text("file_write", path="b.ipynb", content="# %% [code]\nx = 1\n")
    assert json.loads((project / "b.ipynb").read_text())["cells"][0]["source"] == ["x = 1"]
    assert "not a valid" in await bench.error("file_write", path="b.ipynb", content=saved()[:-9])
    await bench.text("file_write", path="b.ipynb", content=saved())
    assert (project / "b.ipynb").read_text() == saved()


async def test_a_broken_notebook_can_be_mended_as_plain_text(bench, edit, notebook):
    notebook.write_text("<<<<<<< ours\n" + saved() + "=======\n")
    assert "1\t<<<<<<< ours" in await bench.text("file_read", path="a.ipynb")
    await bench.text("file_edit", path="a.ipynb", old_string="=======\n", new_string="")
    assert await edit("<<<<<<< ours\n", "") == CELLS
