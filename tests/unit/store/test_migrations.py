"""A chat that was stored in format 1 opens with all of its state."""

import sqlite3
from contextlib import closing

import orjson
import pytest

from acpmuxd.core.agent.turn_state import BackgroundTurn, Reply
from acpmuxd.core.chat import FailureStreak, FromAgent, FromGate, GateDecision, PermissionRequest
from acpmuxd.core.tasks import Task
from acpmuxd.store.chats import UnreadableRow
from acpmuxd.store.database import FILE_NAME, Database
from acpmuxd.store.migrations import APPLICATION_ID, MIGRATIONS
from tests.unit.core.builders import make_chat

TEXT = 'quotes ", a \\, {"json": 1} and é😀\n'
CALL = {"toolCallId": "call", "rawInput": {"command": TEXT, "big": 2**62, "none": None}}
OPTIONS = [{"optionId": "yes", "kind": "allow_once"}]
REQUEST = {"title": TEXT, "tool_call": CALL, "options": OPTIONS, "questions": [], "asked_at": 5}
CHAT = {
    "id": "chat",
    "name": "chat",
    "harness": "demo",
    "cwd": "/project",
    "policy": "ask",
    "created_at": 0,
    "updated_at": 0,
    "preview": TEXT,
}
EMPTY = {"bracket": None, "asks": {}, "verdicts": {}, "trouble": None}
FILLED = {
    "bracket": {
        "id": "turn",
        "trigger": "scheduled",
        "reply": {"text": TEXT, "cut": True},
        "open_tool_calls": ["call"],
    },
    "asks": {
        "b": {"id": "b", "source": {"key": "k", "subject": "s", "tag": "gate"}, **REQUEST},
        "a": {
            "id": "a",
            "source": {"key": "k", "background_command": None, "tag": "agent"},
            **REQUEST,
        },
    },
    "verdicts": {
        "z": {"subject": "make", "allowed": True, "message": None},
        "y": {"subject": "rm", "allowed": False, "message": TEXT},
    },
    "trouble": {"kind": "login", "message": TEXT, "since": 7, "at_start": True, "failures": 2},
}


def write_format_1(folder, **states):
    with closing(sqlite3.connect(folder / FILE_NAME)) as sql:
        sql.executescript(
            f"{MIGRATIONS[0]}; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1"
        )
        query = "INSERT INTO chats (id, name, state, summary) VALUES (?, ?, ?, '')"
        sql.executemany(query, [(name, name, state) for name, state in states.items()])
        sql.commit()


def load(folder, chat_id):
    with closing(Database(str(folder))) as database:
        return database.chats.load(chat_id).chat


def test_the_four_renamed_fields_keep_their_values_and_their_order(tmp_path):
    write_format_1(tmp_path, chat=orjson.dumps(CHAT | FILLED))
    expected = make_chat(
        preview=TEXT,
        background_turn=BackgroundTurn("turn", "scheduled", Reply(TEXT, cut=True), ["call"]),
        requests={
            "b": PermissionRequest("b", FromGate("k", "s"), TEXT, CALL, OPTIONS, [], 5),
            "a": PermissionRequest("a", FromAgent("k", None), TEXT, CALL, OPTIONS, [], 5),
        },
        gate_decisions={"z": GateDecision("make", True), "y": GateDecision("rm", False, TEXT)},
        failure_streak=FailureStreak("login", TEXT, 7, at_start=True, failures=2),
    )
    migrated = load(tmp_path, "chat")
    assert migrated == expected
    assert (list(migrated.requests), list(migrated.gate_decisions)) == (["b", "a"], ["z", "y"])
    assert load(tmp_path, "chat") == expected, "a second start changed it"


def test_the_four_fields_stay_empty_where_they_were(tmp_path):
    write_format_1(tmp_path, chat=orjson.dumps(CHAT | EMPTY))
    assert load(tmp_path, "chat") == make_chat(preview=TEXT)


def test_a_damaged_chat_does_not_stop_the_migration_of_the_others(tmp_path):
    write_format_1(tmp_path, cut=b'{"id": "c', wrong=b"[1]", chat=orjson.dumps(CHAT | FILLED))
    assert load(tmp_path, "chat").failure_streak.failures == 2
    with pytest.raises(UnreadableRow):
        load(tmp_path, "wrong")


def test_old_tasks_join_the_default_pool_and_those_that_may_notify_are_counted(tmp_path):
    write_format_1(tmp_path, chat=orjson.dumps(CHAT | EMPTY))
    notifies = {"a": True, "b": "failure", "c": False, "ended": True}
    old = [Task(name, "chat", TEXT, "/", None, each, None, 5) for name, each in notifies.items()]
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as sql:
        for task in old:
            stored = task.to_json()
            del stored["pool"], stored["queuedAt"], stored["blockedBy"]
            sql.execute(
                "INSERT INTO tasks (id, chat_id, state, status, task)"
                " VALUES (?, 'chat', 'running', 'running', ?)",
                (task.id, orjson.dumps(stored)),
            )
        sql.execute("UPDATE tasks SET state = 'exited', end_order = 1 WHERE id = 'ended'")
        sql.commit()
    assert load(tmp_path, "chat").notify_tasks == 2
    with closing(Database(str(tmp_path))) as database:
        assert sorted(database.tasks.unfinished().items()) == list(enumerate(old[:3], 1))
