import re

import pytest
import trio

from oven import Capability, OvenError, tool
from oven.testing import ScriptedProvider, call
from oven_app import Compact, ConfigError, Shell, Slash, open_app
from tests.corpus import samples
from tests.helpers import results, run_oven, write

LOG = next(each.output for each in samples() if each.name == "pytest-verbose-fail")
RUN_TESTS = call("bash", command="sh run.sh")
CHATTER = "".join(f"entering folder {n}\n" for n in range(60))

pytestmark = pytest.mark.usefixtures("failing_tests")


@pytest.fixture
def failing_tests(project):
    write(project / "log", LOG)
    write(project / "run.sh", "cat log; exit 1")


def id_in(result):
    return re.search(r"recall id=(\w+)", result.text)[1]


def recall(**arguments):
    return lambda request: call("recall", id=id_in(results(request)[0]), **arguments)


async def run(*script, **settings):
    """The tool results that the model got, and the session's id."""
    provider = ScriptedProvider([*script, "Done."])
    async with open_app(provider=provider, mode="auto", **settings) as app:
        outcome = await app.prompt("Go.")
    assert outcome.status == "completed", outcome.error
    return results(provider.requests[-1]), outcome.session_id


async def test_the_model_gets_the_failures_and_can_recall_the_rest():
    (result, found, page), _ = await run(
        RUN_TESTS, recall(query="TestUsers::test_adds_an"), recall()
    )
    assert result.is_error and "PASSED" not in result.text
    assert "1099 != 1100" in result.text and "2 failed, 298 passed" in result.text
    assert re.fullmatch(r"\d+: tests/test_users.py::\S+ PASSED .*", found.text)
    assert page.text.count("PASSED") > 200 and "[more from offset=" in page.text


async def test_a_failure_is_spelled_out_again_only_once_the_model_has_lost_it():
    provider = ScriptedProvider([RUN_TESTS, RUN_TESTS, "Done.", "A summary.", RUN_TESTS, "Done."])
    async with open_app(provider=provider, mode="auto") as app:
        await app.prompt("Go.")
        first, second = results(provider.requests[-1])
        await app.send(Compact())
        await app.prompt("Again.")
    assert "total is 1099" in first.text and "total is 1099" not in second.text
    assert "1099 != 1100" in second.text and "as in an earlier run" in second.text
    assert any("total is 1099" in each.text for each in results(provider.requests[-1]))


async def test_paging_and_search_reach_every_character_of_a_long_line(project):
    line = "".join(f"{n}," for n in range(12_000))
    write(project / "log", line)

    def turn_the_page(request):
        more = re.search(r"offset=(\d+) column=(\d+)", results(request)[-1].text)
        return recall(offset=int(more[1]), column=int(more[2]))(request)

    script = recall(), turn_the_page, turn_the_page, turn_the_page, recall(query=",7777,")
    (_, *pages, found), _ = await run(RUN_TESTS, *script)
    assert "".join(re.match(r"[\d:]+ ([\d,]+)", page.text)[1] for page in pages) == line
    assert "7776,7777,7778" in found.text and len(found.text) < 1100


async def test_an_id_reaches_only_its_own_session():
    (result,), session = await run(RUN_TESTS)
    ids = id_in(result), f"../../{session}/outputs/{id_in(result)}"
    refusals, _ = await run([call("recall", id=each) for each in ids])
    assert ["This session has no output" in each.text for each in refusals] == [True, True]


async def test_file_reads_are_not_filtered():
    reads, _ = await run([call("file_read", path="log"), call("bash", command="cat log")])
    assert [each.text.count("PASSED") for each in reads] == [298, 298]


async def test_job_output_and_other_tools_results_are_filtered():
    @tool(Capability.EXTERNAL)
    def ci_log() -> str:
        return LOG

    start = call("bash", command="sh run.sh", background=True)
    wait = call("job", name="bash-1", action="await")
    (_, *filtered), _ = await run(start, wait, call("ci_log"), tools=[ci_log])
    assert [sum(each.details["filter"]["lines"].values()) for each in filtered] == [300, 300]


@pytest.mark.parametrize(("name", "is_whole"), [("getFileContents", 1), ("run_test_file", 0)])
async def test_a_tool_s_name_tells_whether_it_fetches_text(name, is_whole):
    def answer() -> str:
        return LOG

    answer.__name__ = name
    (result,), _ = await run(call(name), tools=[tool(Capability.EXTERNAL)(answer)])
    assert (result.text == LOG) == is_whole


@pytest.mark.parametrize(("mode", "decision"), [("observe", "observed"), ("off", None)])
async def test_observe_and_off_deliver_the_original(mode, decision):
    (result,), _ = await run(RUN_TESTS, filter=mode)
    assert result.text == f"{LOG}[Exit code 1]"
    assert result.details.get("filter", {}).get("decision") == decision


async def test_with_the_filter_off_a_clipped_result_can_still_be_recalled():
    (result, found), _ = await run(
        call("bash", command="seq 100000"), recall(query="54321"), filter="off"
    )
    assert "54321" not in result.text and found.text == "54321: 54321"


async def test_only_the_size_is_limited_if_the_original_cannot_be_stored(home):
    def block_the_store(request):
        (folder,) = (home / ".oven/sessions").glob("*/*/")
        write(folder / "outputs", "a file where the folder should be")
        return RUN_TESTS

    long = call("bash", command="seq 30000; echo cp: No space left on device; seq 30000")
    (result, cut), _ = await run(block_the_store, long)
    assert "No space left on device" in cut.text
    assert result.text == f"{LOG}[Exit code 1]"
    assert result.details["filter"]["decision"] == "not stored"


async def test_the_user_s_own_long_command_keeps_its_cause():
    async with open_app(provider=ScriptedProvider([])) as app:
        reply = await app.send(Shell("seq 30000; echo error: no vat; seq 30000"))
    assert "error: no vat" in reply.data.text and len(reply.data.text) <= 40_000


async def test_a_stored_original_is_private_and_holds_no_key(project, home, monkeypatch):
    monkeypatch.setenv("OVEN_API_KEY", key := "sk-0123456789abcdefghij")
    write(project / "log", f"{key}\n{LOG}")
    await run(RUN_TESTS)
    (stored,) = (home / ".oven/sessions").glob("*/*/outputs/*")
    assert LOG in stored.read_text() and key not in stored.read_text()
    assert stored.stat().st_mode & 0o077 == 0


async def test_the_saving_and_the_decisions_survive_compaction_and_resume():
    provider = ScriptedProvider(
        [RUN_TESTS, RUN_TESTS, "Done.", "Nothing else.", "A summary. " * 30]
    )
    async with open_app(provider=provider, mode="auto") as app:
        session = (await app.prompt("Go.")).session_id
        await app.prompt("And?")
        await app.send(Compact())
    got = sum(len(each.text) for each in results(provider.requests[2]))
    whole = 2 * len(f"{LOG}[Exit code 1]")
    async with open_app(provider=provider, session=session) as app:
        assert f"saved {whole - got:,} of {whole:,}" in (await app.send(Slash("cost"))).text
        shown = await app.send(Slash("show"))
    assert [each["decision"] for each in shown.data["filter"]] == ["filtered"] * 2
    assert shown.data["filter"][0]["id"] in shown.text


async def test_a_project_s_rules_count_only_once_it_is_trusted(project):
    write(project / "log", CHATTER)
    write(project / ".oven/config.toml", '[[filter_rules]]\ndrop = ["entering folder"]')
    (before,), _ = await run(RUN_TESTS)
    await trio.to_thread.run_sync(run_oven, "trust", "--yes")
    (after,), _ = await run(RUN_TESTS)
    assert CHATTER in before.text and "entering" not in after.text


async def test_a_blank_rule_is_refused():
    with pytest.raises(ConfigError, match="blank text in `drop`"):
        await run(filter_rules=[{"drop": [" "]}])


async def test_the_user_gets_the_original_by_range_or_search_while_the_session_runs():
    provider = ScriptedProvider([RUN_TESTS, "Done."])
    async with open_app(provider=provider, mode="auto") as app:
        await app.prompt("Go.")
        (result,) = results(provider.requests[-1])
        assert "oven output" not in result.text
        address = f"{app.state.session_id}/{id_in(result)}"
        whole = await trio.to_thread.run_sync(run_oven, "output", address)
        assert whole.stdout == f"{LOG}[Exit code 1]\n"

        async def output(words):
            return (await app.send(Slash("output", f"{id_in(result)} {words}"))).text

        assert (await output("9-10")).splitlines() == LOG.splitlines()[8:10]
        assert re.fullmatch(r"\d+: =+ 2 failed.*\n", await output("298 PASSED"))
        assert (await output("")).endswith("201-]")
        for words, complaint in [("9-3", "no range"), ("9999-", "no such lines")]:
            with pytest.raises(OvenError, match=complaint):
                await output(words)
