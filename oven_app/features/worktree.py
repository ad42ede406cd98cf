"""`/worktree`: a second checkout to work in, and applying its changes to the main one."""

from typing import TYPE_CHECKING

from oven.lazy import lazy
from oven.tools.jobs import Jobs
from oven_app import Choice, CommandError, ExtensionApi, Reply

if TYPE_CHECKING:
    from oven_app.project import worktrees
else:
    worktrees = lazy("oven_app.project.worktrees")


def register(api: ExtensionApi) -> None:
    workspace = api.agent.workspace

    async def pick() -> Reply:
        here = worktrees.worktree_around(workspace)
        choices = (
            [Choice("Apply the changes", "/worktree --apply", f"to {here.main}")] if here else []
        )
        for name, top in (await worktrees.others(workspace)).items():
            if not (here and here.top == top):
                choices.append(Choice(name, f"/worktree {name}", str(top)))
        return Reply("To start in a new worktree: /worktree NAME", choices=tuple(choices))

    async def worktree(name: str) -> Reply:
        if not name:
            return await pick()
        if name == "--apply":
            if not (here := worktrees.worktree_around(workspace)):
                raise CommandError(
                    "This folder is not in a worktree, so there is nothing to apply."
                )
            return Reply(await here.apply())
        if jobs := api.service(Jobs).running:
            names = ", ".join(job.name for job in jobs)
            raise CommandError(f"Moving would end {names}. Wait for that, or stop it with /jobs.")
        folder, text = await worktrees.enter(workspace, name)
        if str(folder) == workspace:
            return Reply(f"This is the worktree {name} already.")
        # An app's workspace is fixed. A front end that owns the app opens another one there.
        return Reply(text, data={"worktree": str(folder)})

    if api.host.is_local:
        description = "Go on in a git worktree, or apply its changes"
        api.add_slash_command(
            "worktree", description, worktree, usage="[NAME|--apply]", exclusive=True
        )
