"""What the model is told, once a turn, if it stops where the record does not bear it out."""

from contextlib import suppress

from oven import AssistantMessage, Mode
from oven.wording import some_of
from oven_app import ExtensionApi
from oven_app.extensions.services import RequiredCheck
from oven_app.features.receipt.claims import claims_fix
from oven_app.features.receipt.ledger import Ledger
from oven_app.features.receipt.wording import named
from oven_app.project.toolchain import find_toolchain

_THEN = "unless that is pointless or unwanted. Then give your whole answer again."


async def reminder(api: ExtensionApi, ledger: Ledger, reply: AssistantMessage) -> str:
    if api.services(RequiredCheck) or api.agent.rights is Mode.ASK:
        return ""
    changes, checks, unchecked = await ledger.summary()
    files = some_of(unchecked, 3)
    if checks and unchecked:
        return (
            f"You changed {files} after your last check, {named(checks[-1])}. Check again, {_THEN}"
        )
    if checks and checks[-1].outcome == "failed" and not changes and ledger.knows_all:
        if claims_fix(reply.text):
            return (
                f"No file has changed, and {named(checks[-1])} failed. If you meant to change "
                "one, do it with a tool and check again. Otherwise say that it still fails."
            )
    elif unchecked and not ledger.facts["has_run_program"] and (tests := await _test_commands(api)):
        return f"You changed {files} and ran nothing. Check it, as with `{tests[0]}`, {_THEN}"
    return ""


async def _test_commands(api: ExtensionApi) -> list[str]:
    with suppress(OSError):
        if any(spec.name == "bash" for spec in api.agent.visible_tools()):
            names = await api.host.list_folder(api.agent.workspace)
            return (await find_toolchain(api.host, api.agent.workspace, set(names))).tests
    return []
