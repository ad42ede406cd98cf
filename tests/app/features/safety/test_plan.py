"""The sandbox's plan as a value, which needs no back end."""

from oven_app.features.sandbox import Options
from oven_app.features.sandbox.planning import Planner
from oven_app.safety.files import FileRules
from oven_app.safety.survey import Survey
from tests.helpers import git, make_repository, write


def plan_for(workspace, home, *, read_only=False, **paths):
    files = FileRules(str(workspace), str(home), str(home / ".oven"), ())
    options = Options(**{name: (str(path),) for name, path in paths.items()})
    return Planner(Survey(), options, {}).plan(files, read_only=read_only)[1]


def test_the_workspace_is_writable_apart_from_what_git_obeys(project, home):
    make_repository(project)
    git("init", "--separate-git-dir", str(project / "store"), str(project / "apart"))
    plan = plan_for(project, home)
    assert plan.writable == [str(project)]
    assert set(plan.protected) == {str(project / name) for name in (".git", "apart/.git", "store")}


def test_nothing_is_writable_in_a_read_only_mode_or_a_home_folder(project, home):
    assert plan_for(project, home, read_only=True, writable=home / "added").writable == []
    assert plan_for(home, home).writable == []


def test_a_granted_path_that_became_a_link_grants_nothing(project, home):
    (project / "link").symlink_to(home)
    plan = plan_for(project, home, writable=project / "link", readable=project / "link")
    assert (plan.writable, plan.readable) == ([str(project)], [])


def test_secrets_are_hidden_unless_granted(project, home):
    for path in (project / ".env", home / ".ssh/id_rsa", home / ".netrc", home / ".oven/keys"):
        write(path, "")
    plan = plan_for(project, home, readable=home / ".netrc")
    hides = plan.hiding()
    assert all(hides(str(path)) for path in (project / ".env", home / ".ssh", home / ".oven/keys"))
    assert not any(hides(str(home / name)) for name in (".netrc", ".oven/skills/a"))
    assert plan.unchanged_for_git == [str(project / ".env")]
