from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from dulcet.cli.main import main
from dulcet.monitor.history import access_log
from dulcet.monitor.history.retention import expire
from dulcet.monitor.history.store import Store
from tests.monitor.access.floor import fill_floor, on_two_channels
from tests.monitor.desk import monitored, until, utterances
from tests.monitor.stored import batch_of, fill
from tests.servers import wait_for


@pytest.fixture
def floor(native, database):
    with monitored(native, fill_floor(native, database)) as desk:
        yield desk


def logged(desk, *columns, **query):
    return [tuple(row[name] for name in columns) for row in desk.rows("access", **query)]


def forget(name, database):
    return CliRunner().invoke(main, ["forget", name, "--database", database])


def test_views_exports_and_renamings_are_recorded_under_whose_data_they_were(floor, database):
    grace = floor.as_supervisor("Billing", name="Grace")
    for _ in range(2):
        grace.get("/api/team")
        grace.get("/api/call", stream="bob")
        grace.rows("scores")
    grace.get("/api/call", stream="cy")
    grace.request("POST", "/api/call/talker?stream=bob")
    assert logged(floor, "action", "through", "stream", speaker="BOB") == [
        ("viewed", "/api/team", ""),
        ("viewed", "/api/call", "bob"),
        *[("exported", "/api/scores.csv", "")] * 2,
        ("renamed", "/api/call/talker", "bob"),
        ("viewed", "/api/call/talker", "bob"),
    ]
    assert set(logged(floor, "who", "role")) == {("Grace", "supervisor")}
    assert logged(floor, speaker="Cy") == []
    with closing(Store(database)) as store:
        store.correct("cy", {"speaker": "Di"})
    assert logged(floor, "action", "speaker")[-2:] == [("renamed", "Cy"), ("renamed", "Di")]


def test_live_calls_are_recorded_unless_they_are_kept_out_of_history(desk):
    with desk.socket("/v1/events") as events:
        desk.tell("Eve", utterances(1), store=False)
        desk.tell("Ada", utterances(2))
        until(events, "score")
    wait_for(lambda: len(desk.speakers()) == 2)
    assert logged(desk, "speaker", "through") == [("Ada", "/v1/events"), ("Ada", "/api/live")]


def test_forget_leaves_only_that_somebody_was_erased(floor, database):
    floor.as_person("Bob").rows("calls")
    floor.as_supervisor("Billing", name="Grace Hopper").get("/api/team")
    floor.tell("Bob", utterances(1), stream="open")
    wait_for(lambda: logged(floor) and len(floor.rows("calls", speaker="Bob")) == 2)
    assert forget("bob", database).exit_code == 0
    wait_for(lambda: floor.speakers() == ["Bob"])
    assert logged(floor, "action", "speaker", speaker="Bob") == [("erased", "(erased)")]
    assert "entries in the access log 1" in forget("grace hopper", database).output
    assert logged(floor, "who", "action", speaker="Ada Ré") == [("(erased)", "viewed")]
    assert forget("Grace Hopper", database).exit_code == 1
    held = floor.get("/api/access.csv").content
    if database.startswith("sqlite"):
        held += Path(database.removeprefix("sqlite:///")).read_bytes()
    assert b"Bob" not in held and b"Hopper" not in held


def test_an_export_of_an_unclear_call_is_recorded_under_its_name(native, database):
    with monitored(native, fill(database, batch_of(native, "Ada", on_two_channels(0)))) as desk:
        assert {row["speaker"] for row in desk.rows("scores")} == {""}
        assert logged(desk, "action", speaker="Ada") == [("exported",)]


def test_entries_expire_with_history(database):
    entry = access_log.by_command("dulcet import", "renamed", "Ada")
    with closing(Store(database)) as store:
        with store.writing() as connection:
            access_log.add(connection, [replace(entry, time_ms=0, speaker="Bob"), entry])
        expire(store)
        with store.transaction() as connection:
            assert [row["speaker"] for row in access_log.export(connection, None, None)] == ["Ada"]
