"""Every new tool result passes the output filter. What it leaves out is stored first."""

from typing import TYPE_CHECKING, Any, Literal

from attrs import Attribute, field

from oven import ToolContext, ToolResult
from oven.frozen import frozen
from oven.hooks import RunCall
from oven.lazy import lazy_from, loaded
from oven.schema import InvalidValue
from oven.wording import count
from oven_app import ExtensionApi, Record, Row, ShowOutput
from oven_app.stages import Section, WrapCall

if TYPE_CHECKING:
    from oven_app.features.filter import delivery, recovery
else:
    delivery, recovery = lazy_from(__name__, "delivery recovery")

MIN_CHARS = 400  # in a shorter result there is nothing worth a note
CONDENSED = "Command output is condensed for you, errors kept: do not pipe it to tail or grep."


def _not_blank(_: object, attribute: "Attribute[Any]", texts: tuple[str, ...]) -> None:
    if not all(text.strip() for text in texts):
        raise InvalidValue("filter_rules", f"has a blank text in `{attribute.name}`; remove it")


@frozen
class FilterRule:
    command: str = ""
    drop: tuple[str, ...] = field(default=(), validator=_not_blank)
    keep: tuple[str, ...] = field(default=(), validator=_not_blank)


@frozen
class FilterSettings:
    filter: Literal["filter", "observe", "off"] = "filter"
    filter_rules: tuple[FilterRule, ...] = ()


@frozen
class FilterSavings(Record):
    """The session's totals so far, subagents included."""

    carried = True
    results: int = 0
    original_chars: int = 0
    delivered_chars: int = 0
    observed_chars: int = 0  # what `observe` would have left out


def register(api: ExtensionApi) -> None:
    settings = api.config.read(FilterSettings)

    async def filter_result(context: ToolContext, run: RunCall) -> ToolResult:
        result = await run(context)
        if len(result.text) > MIN_CHARS and context.tool.name not in ("file_read", "recall"):
            await loaded(delivery)
            result = await delivery.deliver(api, settings, context, result)
        return result

    def savings() -> list[Row]:
        saved, rows = api.session.latest(FilterSavings) or FilterSavings(), []
        if saved.results:
            before, after = saved.original_chars, saved.delivered_chars
            rows.append(
                f"Output filter: saved {before - after:,} of {before:,} characters "
                f"({1 - after / before:.0%}) in {count(saved.results, 'result')}"
            )
        if saved.observed_chars:
            rows.append(f"Output filter: would have saved {saved.observed_chars:,} characters")
        return list(map(Row, rows))

    api.wrap_call(filter_result, stage=WrapCall.FILTER)
    if settings.filter == "filter":
        api.add_fragment("filter", CONDENSED, stage=Section.SESSION)
    api.add_to_report("cost", savings)
    api.add_command(ShowOutput, lambda command: recovery.show_output(api, command))
    api.add_slash_command(
        "output",
        "Show the original of a filtered output",
        lambda text: recovery.parse(text),
        usage="ID [FIRST-LAST] [text]",
    )
