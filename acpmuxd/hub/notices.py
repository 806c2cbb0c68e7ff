"""Telling a chat, exactly once, that its task has ended.

A notice is owed from the task's end until its mark is written. Offering it again in between is
harmless, since the chat knows its promptId.
"""

import asyncio
import os
from contextlib import suppress
from functools import partial

from acpmuxd.core import admission
from acpmuxd.core import tasks as rules
from acpmuxd.core.frames import Json
from acpmuxd.core.prompts import Prompt
from acpmuxd.core.step import Step
from acpmuxd.hub import clock, trail
from acpmuxd.hub.chats import Chats
from acpmuxd.hub.task_places import TaskPlaces
from acpmuxd.hub.writer import Writer
from acpmuxd.process.task_output import read_output
from acpmuxd.store.database import Database

_MAX_TAIL_WINDOW = 16 * 2**20


class Notices:
    def __init__(
        self, database: Database, writer: Writer, chats: Chats, places: TaskPlaces
    ) -> None:
        self._database = database
        self._writer = writer
        self._chats = chats
        self._places = places

    def compose(self, task: Json) -> Prompt:
        return rules.notice(task, clock.new_id(), self._tail(task))

    def _tail(self, task: Json) -> bytes:
        """Looks further back while long lines or progress bars fill the window."""
        folder, total = self._places.folder(task["sessionId"], task["id"]), task["totalBytes"]
        window = rules.TAIL_WINDOW
        while True:
            data = read_output(folder, max(0, total - window), window).data if total else b""
            lines = data.rstrip().rsplit(b"\n", rules.TAIL_LINES)
            if len(lines) > rules.TAIL_LINES or window >= min(total, _MAX_TAIL_WINDOW):
                return b"\n".join(line[-rules.TAIL_WINDOW // 8 :] for line in lines)
            window *= 16

    def offer(self, step: Step, notice: Prompt) -> bool:
        """Returns whether the chat has it now. A closed one is offered it again when it opens."""
        if step.chat.closed:
            return False
        if self._chats.find_prompt(step.chat.id, notice.id) is None:
            admission.accept(step, notice)
        return True

    def mark(self, task: Json, chat_name: str) -> None:
        trail.notice_accepted(task, chat_name)
        path = self._places.mark(task["sessionId"], task["id"])
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
            settle = partial(self._no_longer_owed, task["id"])
            asyncio.get_running_loop().call_soon(self._writer.persist, settle)

    def _no_longer_owed(self, task_id: str) -> None:
        with self._writer.change(sync=False):
            self._database.tasks.notice_marked(task_id)

    def offer_all_owed(self, chat_id: str | None = None) -> None:
        by_chat: dict[str, list[Json]] = {}
        for task in self._database.tasks.owing_notices(chat_id):
            if os.path.exists(self._places.mark(task["sessionId"], task["id"])):
                self._no_longer_owed(task["id"])
            else:
                by_chat.setdefault(task["sessionId"], []).append(task)
        for owed_to, tasks in by_chat.items():
            if self._chats.get(owed_to).chat.closed:
                continue
            notices = [self.compose(task) for task in tasks]
            with self._writer.change() as batch:
                with self._chats.step(owed_to) as step:
                    for notice in notices:
                        self.offer(step, notice)
                batch.after.extend(partial(self.mark, task, step.chat.name) for task in tasks)
