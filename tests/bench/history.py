"""Fills a stopped hub's store with old chats, records and tasks, faster than living them."""

from contextlib import contextmanager
from dataclasses import replace

import orjson

from acpmuxd.core.chat import Chat
from acpmuxd.core.exits import Exit
from acpmuxd.core.idempotency import RequestKey
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.tasks import Task, TaskEnd
from acpmuxd.core.view.summary import summarise
from acpmuxd.hub.clock import new_id, now
from acpmuxd.store.chats import Secrets
from acpmuxd.store.database import Database


@contextmanager
def _filling(hub):
    database = Database(str(hub.home))
    database.begin()
    yield database
    database.commit()
    database.close()


def add_chats(hub, count, records_each, prefix="old"):
    with _filling(hub) as database:
        for number in range(count):
            chat = Chat(new_id(), f"{prefix}-{number}", "demo", str(hub.work), "ask", now(), now())
            chat.last_seq, chat.preview = records_each, f"All {number} checks pass on the branch."
            chat.last_message = {"role": "assistant", "text": chat.preview * 8}
            database.chats.add(chat, Secrets(new_id(), hub.env, []), RequestKey(new_id(), ""))
            key = database.chats.with_id(chat.id).key
            database.chats.save(key, chat, orjson.dumps(summarise(chat, Queue())))
            database.records.append(key, [_chunk(seq) for seq in range(1, records_each + 1)])


def _chunk(seq):
    kind, content = "agent_message_chunk", {"type": "text", "text": f"word {seq} "}
    msg = orjson.dumps({"sessionUpdate": kind, "content": content})
    return seq, now(), "in", kind, f"turn-{seq // 50}", msg


def add_ended_tasks(hub, count):
    with _filling(hub) as database:
        for number in range(count):
            command = f"make target-{number}"
            task = Task(new_id()[-12:], None, command, str(hub.work), None, False, None, now())
            database.tasks.add(task, RequestKey(new_id(), ""))
            end = TaskEnd.of(Exit(number % 3, None, None, now()))
            database.tasks.save_end(replace(task, end=end), False)
