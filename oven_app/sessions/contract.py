"""What oven relies on in a session store, as tests that any store can run under pytest.

class TestMyStore(StoreContract):
    def make_store(self, folder):
        return MyStore(folder)
"""

import time
from pathlib import Path

import pytest

from oven_app.errors import ConfigError
from oven_app.sessions.records import Entry, Header, encode
from oven_app.sessions.store import SessionLog, Store

LINES = [b'{"n":1,"text":"caf\xc3\xa9 \xe2\x80\xa8"}\n', b'{"n":2,"cr":"\r"}\n']


def _header(session_id: str, workspace: str) -> bytes:
    return encode(Entry(0, 0.0, Header(session_id, workspace, f"about {session_id}")))


def _begin(store: Store, session_id: str, workspace: str = "/w") -> SessionLog:
    log = store.create(session_id, workspace)
    log.append(_header(session_id, workspace))
    return log


class StoreContract:
    def make_store(self, folder: Path) -> Store:
        """An empty store. `folder` is a temporary one, should it need any."""
        raise NotImplementedError

    @pytest.fixture
    def store(self, tmp_path: Path) -> Store:
        return self.make_store(tmp_path)

    def test_a_session_without_lines_leaves_no_trace(self, store: Store) -> None:
        log = store.create("empty", "/w")
        assert log.files == 0
        log.sync()
        log.close()
        assert store.list() == []
        with pytest.raises(ConfigError):
            store.open("empty")

    def test_lines_come_back_as_written_and_more_can_follow(self, store: Store) -> None:
        log = _begin(store, "one")
        log.append(b"".join(LINES))
        assert list(log.read(1)) == [_header("one", "/w"), *LINES]
        log.sync()
        log.close()
        log = store.open("one")
        log.append(LINES[0])
        assert (log.files, list(log.read(1))[1:]) == (1, [*LINES, LINES[0]])
        log.close()

    def test_a_new_file_takes_the_appends_and_the_old_one_stays(self, store: Store) -> None:
        log, header = _begin(store, "one"), _header("one", "/w")
        log.start_file(header + LINES[0])
        log.append(LINES[1])
        log.close()
        log = store.open("one")
        assert log.files == 2
        assert [list(log.read(1)), list(log.read(2))] == [[header], [header, *LINES]]
        log.close()

    def test_a_session_has_one_writer_at_a_time(self, store: Store) -> None:
        log = _begin(store, "one")
        for _ in range(2):
            with pytest.raises(ConfigError, match="in use"):
                store.open("one")
            log.close()
            log = store.open("one")
        log.close()

    @pytest.mark.parametrize("session_id", ["other", "on", "", "*", "../one"])
    def test_only_the_exact_id_opens_a_session(self, store: Store, session_id: str) -> None:
        _begin(store, "one").close()
        with pytest.raises(ConfigError, match="no session"):
            store.open(session_id)

    def test_a_session_in_use_can_be_looked_at(self, store: Store) -> None:
        log, header = _begin(store, "one"), _header("one", "/w")
        log.start_file(header + LINES[0])
        assert list(store.peek("one")) == [header, header, LINES[0]]
        assert store.held_since("one") == 0
        log.close()
        assert store.held_since("one") is None
        log = store.open("one")
        assert abs(time.time() - (store.held_since("one") or 0)) < 600
        log.close()

    def test_only_a_session_that_nobody_uses_is_deleted(self, store: Store) -> None:
        log = _begin(store, "one")
        folder = log.folder()
        _begin(store, "two").close()
        with pytest.raises(ConfigError, match="in use"):
            store.delete("one")
        log.close()
        store.delete("one")
        assert [summary.id for summary in store.list()] == ["two"] and not folder.exists()

    def test_listings_keep_similar_workspaces_apart(self, store: Store) -> None:
        logs = [_begin(store, "one", "/a/b"), _begin(store, "two", "/a_b")]
        [found] = store.list("/a/b")
        assert (found.id, found.workspace, found.title) == ("one", "/a/b", "about one")
        assert {summary.id for summary in store.list()} == {"one", "two"}
        assert store.list("/a") == []
        for log in logs:
            log.close()

    def test_the_session_written_last_is_listed_first(self, store: Store) -> None:
        logs = {name: _begin(store, name) for name in ("one", "two")}
        for name in ("one", "two", "one"):
            deadline = time.monotonic() + 10
            while store.list()[0].id != name:  # a store's clock may tick slowly
                assert time.monotonic() < deadline
                logs[name].append(LINES[0])
        for log in logs.values():
            log.close()

    def test_a_session_s_folder_is_found_by_its_exact_id(self, store: Store) -> None:
        log = _begin(store, "one")
        assert log.folder() == store.folder_of("one")
        with pytest.raises(ConfigError, match="no session"):
            store.folder_of("on")
        log.close()

    def test_each_session_has_a_private_folder(self, store: Store) -> None:
        one, two = _begin(store, "one"), _begin(store, "two")
        assert one.folder().is_dir() and one.folder() == one.folder() != two.folder()
        assert one.folder().stat().st_mode & 0o077 == 0
        one.close()
        two.close()
