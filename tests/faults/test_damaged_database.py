"""A database that this hub cannot use is refused with advice, and left as it is."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.faults.watching import alter_database, refusal_of

PAGE = 4096


def overwrite(hub, offset, data):
    with open(hub.home / "acpmux.db", "r+b") as file:
        file.seek(offset)
        file.write(data)


def spoil_table(hub, name):
    with closing(sqlite3.connect(hub.home / "acpmux.db")) as sql:
        (page,) = sql.execute(
            "SELECT rootpage FROM sqlite_schema WHERE name = ?", [name]
        ).fetchone()
    overwrite(hub, (page - 1) * PAGE, b"\xff" * PAGE)


def cut_short(hub):
    with open(hub.home / "acpmux.db", "r+b") as file:
        file.truncate(3 * PAGE)


def empty_beside_its_log(hub):
    hub.start().new("b")
    hub.kill()
    (hub.home / "acpmux.db").write_bytes(b"")


DAMAGE = {
    "header": lambda hub: overwrite(hub, 0, b"not a database at all"),
    "cut short": cut_short,
    "a table that start-up reads": lambda hub: spoil_table(hub, "jobs"),
    "empty beside its log": empty_beside_its_log,
    "another program's": lambda hub: alter_database(hub, "PRAGMA application_id = 7"),
}


def refusal_at_start(hub):
    def stored():
        files = (hub.home / name for name in ("acpmux.db", "acpmux.db-wal"))
        return [path.read_bytes() if path.exists() else b"" for path in files]

    before = stored()
    failed = hub.cli("--json", "ls", check=False)
    assert (failed.returncode, stored() == before) == (1, True)
    return json.loads(failed.stderr)


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_with_advice_and_nothing_is_overwritten(hub, damage):
    hub.new("a")
    hub.stop()
    DAMAGE[damage](hub)
    error = json.dumps(refusal_at_start(hub))
    assert all(text in error for text in ("storage.damaged", "acpmux.db", "backup"))


def test_a_database_of_a_newer_version_is_refused_and_left_for_that_version(hub):
    hub.stop()
    alter_database(hub, "PRAGMA user_version = 999")
    error = json.dumps(refusal_at_start(hub))
    assert all(text in error for text in ("storage.too_new", "format 999", "Install the newer"))


def test_damage_that_is_met_later_is_named_to_the_client(hub):
    hub.new("a")
    hub.stop()
    spoil_table(hub, "records")
    hub.start()
    assert refusal_of(hub.records, "a").reason == "storage.damaged"
    assert hub.call("_acpmux/sessions")["sessions"][0]["name"] == "a"


def test_a_chat_whose_state_cannot_be_read_holds_up_no_other(hub):
    for chat in ("spoilt", "sound"):
        hub.new(chat)
    release = hub.busy("sound")
    hub.stop()
    alter_database(hub, "UPDATE chats SET state = '{}' WHERE name = 'spoilt'")
    hub.start()
    release()
    assert refusal_of(hub.info, "spoilt").reason == "storage.damaged"
    assert hub.wire.prompt("sound", "hello")["stopReason"] == "end_turn"
