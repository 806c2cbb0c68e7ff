"""Telling a chat, exactly once, that its task has ended.

A notice is owed from the task's end until its mark is written. Offering it again in between is
harmless, since the chat knows its promptId.
"""

import asyncio
import os
from contextlib import suppress
from functools import partial

from acpmuxd.core import tasks
from acpmuxd.core.queue import intake, restore
from acpmuxd.core.queue.prompts import Prompt
from acpmuxd.core.step import Step
from acpmuxd.core.tasks import Task
from acpmuxd.hub import clock
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.places import Home
from acpmuxd.hub.sinks import audit_log
from acpmuxd.process.task_output import read_output
from acpmuxd.store.database import Database

_MAX_TAIL_WINDOW = 16 * 2**20


class Notices:
    def __init__(
        self, database: Database, transactions: Transactions, steps: Steps, home: Home
    ) -> None:
        self._database = database
        self._transactions = transactions
        self._steps = steps
        self._home = home

    def compose(self, task: Task) -> Prompt:
        return tasks.notice(task, clock.new_id(), self._output_tail(task))

    def _output_tail(self, task: Task) -> bytes:
        """Reads the last lines, further back while long lines or progress bars fill the window."""
        folder, total = self._home.task_folder(task.chat_id, task.id), task.total_bytes
        window = tasks.TAIL_WINDOW
        while True:
            data = read_output(folder, max(0, total - window), window).data if total else b""
            lines = data.rstrip().rsplit(b"\n", tasks.TAIL_LINES)
            if len(lines) > tasks.TAIL_LINES or window >= min(total, _MAX_TAIL_WINDOW):
                return b"\n".join(line[-tasks.TAIL_WINDOW // 8 :] for line in lines)
            window *= 16

    def offer(self, step: Step, task: Task, notice: Prompt) -> bool:
        """Queues a notice once. False for a closed chat, which is offered it again as it opens."""
        if step.chat.closed:
            return False
        if self._steps.find_prompt(step.chat.id, notice.id) is None:
            notice.hops = tasks.notice_hops(task, step.chat)
            intake.accept(step, notice)
            restore.hold_late_notice(step, notice, task.asked_at)
        return True

    def mark(self, task: Task, chat_name: str) -> None:
        """Writes the mark of a notice whose acceptance has committed."""
        audit_log.log_notice(task, chat_name)
        path = self._home.notice_mark(task.chat_id, task.id)
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
            clear = partial(self._no_longer_owed, task.id)
            asyncio.get_running_loop().call_soon(self._transactions.retry_until_committed, clear)

    def _no_longer_owed(self, task_id: str) -> None:
        with self._transactions.change(sync=False):
            self._database.tasks.clear_owed_notice(task_id)

    def offer_all_owed(self, chat_id: str | None = None) -> None:
        """Offers each notice that has no mark, to one chat or with None to all."""
        by_chat: dict[str, list[Task]] = {}
        for task in self._database.tasks.owing_notices(chat_id):
            if os.path.exists(self._home.notice_mark(task.chat_id, task.id)):
                self._no_longer_owed(task.id)
            elif task.chat_id:
                by_chat.setdefault(task.chat_id, []).append(task)
        for owed_to, ended in by_chat.items():
            if self._steps.get(owed_to).chat.closed:
                continue
            notices = [self.compose(task) for task in ended]
            with self._transactions.change() as batch:
                with self._steps.step(owed_to) as step:
                    for task, notice in zip(ended, notices, strict=True):
                        self.offer(step, task, notice)
                batch.after.extend(partial(self.mark, task, step.chat.name) for task in ended)
