"""The home folder is hidden apart from toolchains, and one answer grants what is missed."""

import os
import shutil

import pytest

from oven.testing import call
from oven_app.features.sandbox.bubblewrap import views
from oven_app.safety import path_expansion
from tests.helpers import make_repository, results_of, write

from .driving import ALWAYS, NO_SANDBOX, YES, drive, needs_bubblewrap

pytestmark = needs_bubblewrap


def program(path, script):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


async def test_commands_and_file_tools_see_the_same_of_the_home_folder(home, monkeypatch):
    private = ["code/other/.env", ".zshrc", "Documents/tax.txt", ".config/app/settings"]
    private += [".local/share/notes/a", ".cargo/credentials.toml", "code/tool/notes", "go/src/a"]
    private += [".cache/mozilla/page", "dotfiles/zshrc"]
    shown = [".pyenv/versions/3/lib/os.py", "sdk/lib/a", "code/tool/lib/a", ".cargo/registry/a"]
    shown += [".local/share/uv/python/a", "apps/linked/libexec/a", ".gitconfig", "git/more"]
    for name in private + shown:
        write(home / name, "hunter2\n" if name in private else "# open\n")
    (home / ".gitconfig").rename(home / "dotfiles/gitconfig").write_text(
        "# open\n[include]\npath = ~/git/more\n"
    )
    (home / ".gitconfig").symlink_to("dotfiles/gitconfig")
    for folder in ("sdk/bin", "code/tool/bin", "code/tool/.git", "bin", "code/project"):
        (home / folder).mkdir()
    (home / "bin/linked").symlink_to(program(home / "apps/linked/bin/run", "echo linked"))
    folders = [str(home / name) for name in ("sdk/bin", "code/tool/bin", "bin", "", "/tmp")]
    monkeypatch.setenv("PATH", ":".join([*folders, os.environ["PATH"]]))
    async with drive(cwd=home / "code/project") as oven:
        text = (await oven.bash(f"cd; cat {' '.join(private + shown)} 2>&-; linked")).text
        assert "hunter2" not in text and text.count("open") == len(shown) and "linked" in text
        for name in private + shown:
            fate = await oven.fate("file_read", path=f"~/{name}")
            assert (name, fate) == (name, "asks" if name in private else "runs")
        assert "hunter2" not in (await oven.call("grep", pattern="h", path="~/.cache")).text
        assert await oven.fate("grep", pattern="h", path="/") == "asks"
        assert await oven.fate("file_read", path=str(home.parent / "other")) == "asks"
        assert await oven.fate("file_read", path="/proc/self/environ") == "asks"
        assert await oven.fate("file_write", path="~/sdk/lib/b", content="") == "asks"


async def test_an_installed_library_can_be_read_with_no_sandbox(project, home):
    write(home / ".pyenv/versions/3/lib/os.py", "")
    async with drive(sandbox=NO_SANDBOX) as oven:
        for path in ("~/.pyenv/versions/3/lib/os.py", "/etc/passwd"):
            assert await oven.fate("file_read", path=path) == "runs"
        for path in ("~/.zshrc", "/srv/other/file", "/etc/shadow"):
            assert await oven.fate("file_read", path=path) == "asks"


async def test_guards_ignore_letter_case(project, home):
    async with drive(allow=["file_read(~/**)", "file_write(~/**)"]) as oven:
        for path in ("~/.AWS/credentials", "~/.Oven/keys", "~/.SSH/config"):
            assert await oven.fate("file_read", path=path) == "asks"
        assert await oven.fate("file_write", path="~/.OVEN/config.toml", content="") == "asks"


async def test_settings_are_shown_without_their_logins(project, home):
    write(
        home / ".npmrc", "registry=https://me:hunter2@r.test/\r\n//r.test/:_authToken=hunter2\r\n"
    )
    write(home / ".config/pip/pip.conf", "[global]\nindex-url = https://me:hunter2@r.test/\n")
    async with drive() as oven:
        text = (await oven.bash("cat ~/.npmrc ~/.config/pip/pip.conf")).text
        assert text.count("https://r.test/") == 2 and "hunter2" not in text
        assert await oven.fate("file_read", path="~/.config/pip/pip.conf") == "asks"


async def test_a_link_that_a_command_plants_opens_nothing(project, home, monkeypatch):
    write(home / "Documents/tax.txt", "hunter2")
    (home / ".gitconfig").symlink_to(write(project / "gitconfig", ""))
    monkeypatch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
    async with drive(allow=["file_read(docs)"]) as oven:
        await oven.bash("ln -s ~/Documents bin; ln -s ~/Documents docs")
        await oven.bash("ln -sf ~/Documents/tax.txt gitconfig")
        assert "hunter2" not in (await oven.bash("cat ~/Documents/tax.txt ~/.gitconfig")).text


async def test_a_repository_of_dot_files_does_not_open_the_home_folder(home):
    write(home / "notes", "hunter2")
    write(home / "project/a", "")
    make_repository(home)
    async with drive(cwd=home / "project") as oven:
        assert "hunter2" not in (await oven.bash("cat ../notes")).text


async def test_added_folders_and_rules_hold_for_both_but_show_no_secret(project, home):
    for folder in ("added", "library"):
        write(home / folder / "file", "open\n")
        write(home / folder / "app/.env", "hunter2")
    write(project / "closed/file", "hunter2")
    options = {"writable": ["~/added"], "hidden": ["closed"]}
    async with drive(sandbox=options, allow=["file_read(~/library/**)"]) as oven:
        text = (await oven.bash("grep -rh -e open -e hunter ~/added ~/library .")).text
        assert text == "open\nopen"
        assert await oven.fate("file_write", path="~/added/new", content="") == "runs"
        assert await oven.fate("file_read", path="closed/file") == "asks"
        assert "hunter2" not in (await oven.call("grep", pattern="hunter")).text


@pytest.mark.parametrize("answer", [YES, ALWAYS])
async def test_one_answer_grants_a_hidden_file(project, home, answer):
    write(home / "data/my set.csv", "rows")
    write(project / "load.sh", "cat ~/data/'my set.csv'")
    async with drive() as oven:
        oven.answer = answer
        assert f"hides {home}/data/my set.csv" in (await oven.bash("sh load.sh")).text
        assert [request.rule for request in oven.asked] == [f"file_read({home}/data/my set.csv)"]
        assert (await oven.bash("sh load.sh")).text == "rows"
        assert await oven.fate("file_read", path="~/data/my set.csv") == "runs"
    async with drive() as oven:
        assert (await oven.bash("sh load.sh")).is_error == (answer is YES)


async def test_one_answer_grants_a_file_in_the_machines_tmp(project):
    report = write(project.parent / "report.txt", "rows")
    async with drive() as oven:
        oven.answer = YES
        await oven.expect("asks", f"cat {report}")
        assert (await oven.bash(f"cat {report}")).text == "rows"
        assert "rows" in (await oven.call("file_read", path=str(report))).text


async def test_file_tools_read_what_a_command_installed_in_a_cache(project, home):
    (home / ".cargo").mkdir()
    async with drive() as oven:
        if (await oven.bash("mkdir ~/.cargo/registry; echo code > ~/.cargo/registry/a")).is_error:
            pytest.skip("this system cannot mount an overlay")
        assert "code" in (await oven.call("file_read", path="~/.cargo/registry/a")).text


async def test_a_failure_that_names_no_path_is_traced(project, home):
    write(home / "code/library/shared.py", "")
    write(project / ".venv/lib/python3/site-packages/library.pth", f"{home}/code/library\n")
    write(project / "run.sh", "echo \"ModuleNotFoundError: No module named 'shared'\"; exit 1")
    write(home / "marker", "")
    async with drive() as oven:
        assert f"hides {home}/code/library." in (await oven.bash("sh run.sh")).text
        assert f"hides {home}/marker." in (await oven.bash("test -f ~/marker")).text


async def test_one_answer_grants_a_whole_installation(project, home):
    write(home / "builds/python/lib/os.py", "loaded")
    real = program(home / "builds/python/bin/python", "cat ~/builds/python/lib/os.py")
    (project / "python").symlink_to(real)
    async with drive() as oven:
        oven.answer = YES
        await oven.bash("./python")
        assert (await oven.bash("./python")).text == "loaded"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (': "${SHOP_SECRET_KEY:?}"', "$SHOP_SECRET_KEY"),
        ("test $SHOP_SECRET_KEY || ! echo \"KeyError: 'SHOP_SECRET_KEY'\"", "$SHOP_SECRET_KEY"),
        ("test $SHOP_SECRET_KEY || ! printf 'shop_secret_key\n  Field required'", "$SHOP_SECRET"),
        ('. ./.env; : "${DATABASE:?}"', "hides .env"),
    ],
)
async def test_one_answer_grants_a_variable(project, monkeypatch, script, cause):
    monkeypatch.setenv("SHOP_SECRET_KEY", "hunter2")
    write(project / ".env", "DATABASE=x\n")
    write(project / "run.sh", script)
    async with drive() as oven:
        oven.answer = YES
        assert cause in (await oven.bash("sh run.sh")).text and len(oven.asked) == 1
        assert not (await oven.bash("sh run.sh")).is_error


async def test_a_no_is_not_asked_again_and_a_rule_not_at_all(project, home):
    for name in ("a", "b"):
        write(home / name, "")
    write(project / "b.sh", "cat ~/b")
    async with drive(deny=["file_read(~/b)"]) as oven:
        await oven.expect("asks", "cat ~/a")
        await oven.expect("runs", "cat ~/a", "sh b.sh")


async def test_with_nobody_to_ask_the_note_names_the_flag(project, home):
    write(home / "a", "")
    [result], _ = await results_of(call("bash", command="cat ~/a"))
    assert f"--allow 'file_read({home}/a)'" in result.text


async def test_other_failures_get_no_note(project, home, monkeypatch):
    monkeypatch.setenv("SHOP_SECRET_KEY", "hunter2")
    for name in (project / ".env", home / "code/other/a", home / ".pyenv/a"):
        write(name, "DATABASE=x\n")
    commands = ["cat ~/absent ~/.pyenv/absent /tmp/absent-too", "ls -a; ls .env absent", "false"]
    commands += ["echo 'key = environ[\"SHOP_SECRET_KEY\"]'; echo 'name is required'; false"]
    commands += ["echo 'cannot find ~/ or /tmp/'; false", "grep -r --exclude=.env absent ."]
    write(project / "README", "SHOP_SECRET_KEY is required, or it cannot open ~/code/other/a\n")
    commands += ["cat README | head", "cat README absent", "awk 1 README"]
    async with drive() as oven:
        for command in commands:
            assert "sandbox" not in (await oven.bash(command)).text and not oven.asked, command


@pytest.mark.parametrize("entrance", ["unshare", "bwrap", "none"])
async def test_a_secret_stays_hidden_however_it_is_saved(project, monkeypatch, entrance):
    for name in {"unshare": [], "bwrap": ["unshare"], "none": ["unshare", "bwrap"]}[entrance]:
        monkeypatch.setattr(views, f"_by_{name}", lambda *_: ["false"])
    secret = write(project / "app/.env", "hunter2")
    saves = [secret.unlink, lambda: secret.rename(project / "old"), lambda: shutil.rmtree("app")]
    async with drive() as oven:
        await oven.bash("true")
        for make_room in saves:
            make_room()
            write(secret, "hunter2")
            text = (await oven.bash("umount app/.env 2>&-; cat app/.env")).text
            assert "oven hides this file" in text and "hunter2" not in text


async def test_thousands_of_guarded_files_work(project):
    for number in range(3_100):
        write(project / f"{number % 60}/.env.{number}", "hunter2")
    for number in range(50):
        write(project / f"{number}.lock", "kept")
    async with drive(deny=["file_write(*.lock)"]) as oven:
        assert (await oven.bash("grep -rl 'oven hides' . | wc -l")).text == "3100"
        write(project / "change.sh", "for f in *.lock 1/.env.1; do echo > $f && echo wrote; done")
        assert "wrote" not in (await oven.bash("sh change.sh")).text


async def test_secrets_are_found_as_a_large_workspace_changes(project):
    for number in range(80):
        write(project / f"{number}/deep/file", "")
    changes = [
        lambda: write(project / "1/deep/.env", "hunter2"),
        lambda: write(project / "2/new/deeper/.ENV", "hunter2"),
        lambda: (project / "2").rename(project / "3/moved"),
        lambda: write(project / "3/moved/deep/id_rsa", "hunter2"),
        lambda: (
            (project / "4").rename(project / "0/4"),
            write(project / "4/deep/.env", "hunter2"),
        ),
        lambda: (shutil.rmtree(project / "5"), write(project / "5/deep/.env", "hunter2")),
    ]
    async with drive() as oven:
        await oven.bash("true")
        for change in changes:
            change()
            assert (await oven.bash("grep -r hunter2 . | wc -l")).text == "0"


async def test_what_cannot_be_parsed_runs_confined_unless_a_rule_could_mean_it(project):
    odd = "F=$(ls | grep py$)"
    async with drive(deny=["bash(git push *)", "file_read(private)"]) as oven:
        await oven.expect("runs", odd, f"{odd}; git status", f"{odd}; echo pushing git")
        await oven.expect(
            "asks", f"{odd} ssh a git 'pu'sh", f"{odd} git $F", f"{odd}; git reset --hard"
        )
        await oven.expect("asks", odd, unsandboxed=True)


async def test_a_heavy_workspace_does_not_ask(project):
    for number in range(30):
        with write(project / f"{number}.bin", "").open("wb") as file:
            file.truncate(9_000_000)
    async with drive(disabled=[], no_session=False) as oven:
        await oven.expect("runs", "touch new")


async def test_naming_many_paths_does_not_ask(project, monkeypatch):
    monkeypatch.setattr(path_expansion, "MAX_PATHS", 5)
    for number in range(10):
        write(project / f"{number}.txt", "")
    async with drive(deny=["file_read(private)"]) as oven:
        await oven.expect("runs", "wc -l *.txt", "touch *.txt")
