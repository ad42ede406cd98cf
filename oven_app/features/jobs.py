"""Background jobs as the user sees them: `/jobs`, a status item, and word of their end."""

from oven import Agent
from oven.tools.jobs import Job, Jobs
from oven.wording import count
from oven_app import Choice, CommandError, ExtensionApi, MoveToBackground, Reply, TurnResult


def job_table(api: ExtensionApi) -> Jobs:
    """The app's one table. Its jobs outlast a reload and end with the app."""
    return api.service(Jobs)


def register(api: ExtensionApi) -> None:
    jobs = job_table(api)

    def show_count() -> None:
        api.set_status(count(len(jobs.running), "job") if jobs.running else None)
        api.set_slice({job.name: job.description for job in jobs.running} or None)

    def move_to_background(_: MoveToBackground) -> Reply:
        if not jobs.move_to_background():
            raise CommandError("No command is running that could go on in the background.")
        return Reply()

    def changed(job: Job) -> None:
        show_count()
        if not job.running and job.status != "stopped":
            api.notify(f"Job {job}")

    def tell_the_model(agent: Agent) -> None:
        for job in jobs if agent.is_main else ():
            if not job.running and not job.reported:
                job.reported = True
                agent.note(f"Job {job}\nIt has ended; `job` reads its output.")

    def list_running() -> None:
        if jobs.running:
            names = ", ".join(job.name for job in jobs.running)
            api.notify(f"Still running in the background: {names}. See /jobs.")

    def list_after_cancel(result: TurnResult) -> None:
        if result.status == "cancelled":
            list_running()

    def list_after_undo(cause: str) -> None:
        if cause == "undo":  # a job of the undone exchange can still change files
            list_running()

    def choices(typed: str) -> list[Choice]:
        lines = {f"stop {job.name}": job.description for job in jobs.running}
        return [
            Choice(line, f"/jobs {line}", lines[line]) for line in lines if line.startswith(typed)
        ]

    async def slash_jobs(arguments: str) -> Reply:
        match arguments.lower().split():
            case []:
                pass
            case ["stop", "all"]:
                await jobs.stop_all()
            case ["stop", name]:
                await jobs.get(name).stop()
            case _:
                raise CommandError("Use /jobs to list the jobs, or /jobs stop NAME, or stop all.")
        data = [{"name": j.name, "status": j.status, "description": j.description} for j in jobs]
        return Reply(jobs.listing(), data=data)

    jobs.watchers.append(changed)
    api.on_close(lambda: jobs.watchers.remove(changed))
    show_count()
    api.add_command(MoveToBackground, move_to_background)
    api.before_request(tell_the_model)
    api.after_turn(list_after_cancel)
    api.on_history(list_after_undo)
    api.add_slash_command(
        "jobs",
        "List or stop background jobs",
        slash_jobs,
        usage="[stop NAME|all]",
        complete=choices,
    )
