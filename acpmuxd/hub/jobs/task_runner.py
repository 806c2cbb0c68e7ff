"""Background tasks as jobs, from their place in a pool's queue to the removal of their files."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from acpmuxd.config import Config
from acpmuxd.core import tasks
from acpmuxd.core.access import gate_decisions
from acpmuxd.core.exits import Exit
from acpmuxd.core.idempotency import RequestKey
from acpmuxd.core.limits.pools import Pools
from acpmuxd.core.tasks import Task, TaskEnd
from acpmuxd.hub import clock
from acpmuxd.hub.engine.admission import Admission
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Batch, Transactions
from acpmuxd.hub.engine.trash import Trash
from acpmuxd.hub.jobs.job_registry import JobOwner, JobRegistry, KnownJob
from acpmuxd.hub.jobs.notices import Notices
from acpmuxd.hub.places import Home
from acpmuxd.hub.sinks import audit_log
from acpmuxd.process.job_spec import Job, Spec, boot_id
from acpmuxd.process.task_output import output_extent
from acpmuxd.store.database import Database

STARTS_PER_COMMIT = 16
"""In one pool. The rest follow in later turns of the event loop, so that clients are served."""
STANDBY_DELAY_SECS = 0.01
"""From a change of a pool to the launch of its standby runner, which must not slow that change."""


@dataclass(slots=True)
class UnfinishedTask:
    task: Task
    """It is replaced, and the events are set, only once a start or an end has committed."""
    order: int
    """Its place in the order of asking."""
    known: KnownJob | None
    """None while it is queued."""
    left_queue: asyncio.Event = field(default_factory=asyncio.Event)
    finished: asyncio.Event = field(default_factory=asyncio.Event)


class TaskRunner:
    def __init__(
        self,
        database: Database,
        transactions: Transactions,
        config: Config,
        admission: Admission,
        steps: Steps,
        jobs: JobRegistry,
        notices: Notices,
        trash: Trash,
        home: Home,
    ) -> None:
        self.unfinished: dict[str, UnfinishedTask] = {}
        self._database = database
        self._transactions = transactions
        self._config = config
        self._admission = admission
        self._steps = steps
        self._jobs = jobs
        self._notices = notices
        self._trash = trash
        self._home = home
        self._index: Pools | None = None
        self._standby_timer: asyncio.TimerHandle | None = None
        self._unblocked = asyncio.Event()
        jobs.subscribe("task", JobOwner(self._finish))
        admission.subscribe(self._unblocked.set)
        admission.subscribe(partial(transactions.retry_until_committed, self.start_queued))
        config.listeners.append(partial(self._soon, self.start_queued))

    def _soon(self, change: Callable[[], None]) -> None:
        asyncio.get_running_loop().call_soon(self._transactions.retry_until_committed, change)

    def recover(self) -> None:
        for order, task in self._database.tasks.unfinished().items():
            known = None if task.is_queued else self._jobs.known[task.id]
            self.unfinished[task.id] = UnfinishedTask(task, order, known)
        self._drop_index()
        self._soon(self._end_restored)

    def _end_restored(self) -> None:
        """Ends the tasks that were queued in a backup, which keeps no spec."""
        for task_id in self._database.tasks.queued_without_spec():
            entry = self.unfinished[task_id]
            self._end(entry, tasks.lost_in_restore(entry.task, clock.now()))

    def in_order(self) -> list[UnfinishedTask]:
        return sorted(self.unfinished.values(), key=lambda entry: entry.order)

    def current(self, task: Task) -> Task:
        """Returns a task with what is not stored: why it waits now, or its pid and output size."""
        if task.end:
            return task
        if task.is_queued:
            return replace(task, blocked_by="paused" if self._is_paused(task) else "slot")
        total, kept_from = output_extent(self._home.task_folder(task.chat_id, task.id))
        known = self._jobs.known.get(task.id)
        pid = known.pid if known else None
        return replace(task, pid=pid, total_bytes=total, kept_from_byte=kept_from)

    async def wait_until_unblocked(self) -> None:
        """Returns once the hub is neither recovering nor stopping, and no shutdown is suspected."""
        while self._admission.blocked_by:
            self._unblocked.clear()
            await self._unblocked.wait()

    def add(self, task: Task, spec: Spec, key: RequestKey, gate_key: str) -> UnfinishedTask:
        """Stores a task, running or queued, and uses up the gate's decision on it."""
        with self._transactions.change() as batch:
            pools, known = self._pools_in(batch), None
            if brake := pools.blocked_by(task, self._config.values.pools, self._is_paused):
                task = task.queued(brake)
                self._database.tasks.save_spec(task.id, spec.to_bytes())
                pools.add_queued(task)
            else:
                task, known = self._launch(task, spec)
                pools.add_running(task)
            order = self._database.tasks.add(task, key)
            entry = self.unfinished[task.id] = UnfinishedTask(task, order, known)
            batch.undo.append(partial(self.unfinished.pop, task.id, None))
            self._record(batch, task, gate_key)
        return entry

    def start_queued(self) -> None:
        """Starts each queued task that now may, as after a resume or a change of the config."""
        self._drop_index()
        for pool in self._pools().with_queued_tasks():
            self._fill(pool)

    def _fill(self, pool: str) -> None:
        """Starts a pool's queued tasks while it has room."""
        # With no good config the limits are unknown, which is not the same as none.
        if self._admission.blocked_by or not self._config.was_ever_valid:
            return
        with self._transactions.change(sync=False) as batch:
            pools, limits = self._pools_in(batch), self._config.values.pools
            for _ in range(STARTS_PER_COMMIT):
                if (task := pools.next_to_start(pool, limits, self._is_paused)) is None:
                    return
                self._start(batch, self.unfinished[task.id])
            batch.after.append(partial(self._soon, partial(self._fill, pool)))

    def _start(self, batch: Batch, entry: UnfinishedTask) -> None:
        """Makes a job of a queued task, or ends a task that can no longer start."""
        now, stored = clock.now(), self._database.tasks.spec(entry.task.id)
        if stored is None:
            self._end(entry, tasks.lost_in_restore(entry.task, now))
            return
        spec = replace(Spec.from_bytes(stored), wake_socket=self._home.socket)
        if not os.path.isdir(spec.cwd):
            self._end(entry, tasks.folder_gone(entry.task, now))
            return
        task, entry.known = self._launch(entry.task.started(now), spec)
        batch.undo.append(partial(setattr, entry, "known", None))
        self._database.tasks.save_start(task)
        self._pools().add_running(task)
        batch.after += [partial(setattr, entry, "task", task), entry.left_queue.set]
        self._record(batch, task)

    def update_standby_soon(self) -> None:
        """Has each limited pool's next task, and no other, get a standby runner."""
        if not self._standby_timer and (self._config.values.pools or self._jobs.supervisor.standby):
            self._standby_timer = asyncio.get_running_loop().call_later(
                STANDBY_DELAY_SECS, self._transactions.retry_until_committed, self._update_standby
            )

    def _update_standby(self) -> None:
        self._standby_timer = None
        self._transactions.flush()
        memory_limits = {}
        for pool in () if self._admission.blocked_by else self._config.values.pools:
            task = self._pools().first_in_line(pool, self._is_paused)
            if task and (stored := self._database.tasks.spec(task.id)):
                memory_limits[self._job_of(task)] = Spec.from_bytes(stored).memory_max
        self._jobs.supervisor.standby.keep_only(memory_limits)

    def _job_of(self, task: Task) -> Job:
        folder = self._home.task_folder(task.chat_id, task.id)
        return Job(task.id, "task", folder, boot_id(), f"acpmux task {task.id}")

    def _launch(self, task: Task, spec: Spec) -> tuple[Task, KnownJob]:
        job = self._job_of(task)
        known = self._jobs.launch(job.id, job.kind, task.chat_id, job.folder, job.description, spec)
        return replace(task, unit=self._jobs.supervisor.unit_name(known.job)), known

    def _record(self, batch: Batch, task: Task, gate_key: str | None = None) -> None:
        """Tells the task's chat and the journal that it is queued or has started."""
        chat_name = None
        if task.chat_id:
            with self._steps.step(task.chat_id) as step:
                if gate_key is not None:
                    gate_decisions.use_up(step.chat, gate_key)
                tasks.record_change(step, task)
            chat_name = step.chat.name
        batch.after.append(partial(audit_log.log_task, task, chat_name))

    def _is_paused(self, task: Task) -> bool:
        if task.chat_id is None:
            return self._steps.host.paused
        chat = self._steps.get(task.chat_id).chat
        # The host's pause marks only the open chats.
        return chat.paused or (chat.closed and self._steps.host.paused)

    def _pools(self) -> Pools:
        if self._index is None:
            entries = self.in_order()
            running = (entry.task for entry in entries if entry.known)
            self._index = Pools(running, (entry.task for entry in entries if not entry.known))
        return self._index

    def _pools_in(self, batch: Batch) -> Pools:
        """Returns the index for a change. If that is undone, the index is built again."""
        batch.undo.append(self._drop_index)
        batch.after.append(self.update_standby_soon)
        return self._pools()

    def _drop_index(self) -> None:
        self._index = None

    def stop_queued(self, entry: UnfinishedTask) -> None:
        self._end(entry, tasks.stopped_in_queue(entry.task, clock.now()))

    def _finish(self, known: KnownJob, exit: Exit) -> None:
        """Ends a task whose job has ended, and gives its slot to the next in the same commit."""
        entry = self.unfinished[known.job.id]
        task = replace(self.current(entry.task), end=TaskEnd.of(exit))
        with self._transactions.change():
            self._end(entry, task)
            self._fill(task.pool)

    def _end(self, entry: UnfinishedTask, task: Task) -> None:
        """Stores the task's end and its chat's acceptance of the notice in one transaction."""
        chat_id = task.chat_id
        loaded = self._steps.find(chat_id) if chat_id else None
        is_owed = loaded is not None and tasks.owes_notice(task, loaded.chat)
        notice = self._notices.compose(task) if is_owed else None

        def announce() -> None:
            entry.task = task
            entry.left_queue.set()
            entry.finished.set()
            audit_log.log_task(task, loaded.chat.name if loaded else None)

        with self._transactions.change() as batch:
            self._pools_in(batch).remove(task)
            del self.unfinished[task.id]
            batch.undo.append(partial(self.unfinished.__setitem__, task.id, entry))
            self._database.tasks.save_end(task, is_owed)
            if loaded:
                with self._steps.step(loaded.chat.id) as step:
                    tasks.record_change(step, task)
                    is_accepted = notice is not None and self._notices.offer(step, task, notice)
            batch.after.append(announce)
            if loaded and is_accepted:
                batch.after.append(partial(self._notices.mark, task, loaded.chat.name))
            if entry.known:
                self._jobs.remove(entry.known)
            else:
                self._database.tasks.remove_spec(task.id)
            if chat_id and not loaded:
                self._database.tasks.remove(task.id)
                if entry.known:
                    self._discard_folder_of(chat_id)

    def purge(self, chat_id: str) -> None:
        """Deletes a chat's ended and queued tasks, and stops the rest, which go as they finish."""
        self._database.tasks.remove_ended_of(chat_id)
        for entry in [each for each in self.unfinished.values() if each.task.chat_id == chat_id]:
            if entry.known:
                self._jobs.stop(entry.task.id)
            else:
                self.stop_queued(entry)
        self._discard_folder_of(chat_id)

    def _discard_folder_of(self, chat_id: str) -> None:
        if not any(known.job.kind == "task" for known in self._jobs.of_chat(chat_id)):
            self._trash.add(self._home.tasks_folder(chat_id))

    def remove_expired(self) -> None:
        for task_id, chat_id in self._database.tasks.expired(clock.now() - tasks.KEPT_MS):
            with self._transactions.change():
                self._database.tasks.remove(task_id)
                self._trash.add(self._home.task_folder(chat_id, task_id))
                self._trash.add(self._home.notice_mark(chat_id, task_id))
