"""Background tasks as jobs, from their launch to the removal of their files."""

from dataclasses import dataclass, replace
from functools import partial

from acpmuxd.core import tasks
from acpmuxd.core.access import gate_decisions
from acpmuxd.core.exits import Exit
from acpmuxd.core.idempotency import RequestKey
from acpmuxd.core.tasks import Task, TaskEnd
from acpmuxd.hub import clock
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.engine.trash import Trash
from acpmuxd.hub.jobs.job_registry import JobOwner, JobRegistry, KnownJob
from acpmuxd.hub.jobs.notices import Notices
from acpmuxd.hub.places import Home
from acpmuxd.hub.sinks import audit_log
from acpmuxd.process.job_spec import Spec
from acpmuxd.process.task_output import output_extent
from acpmuxd.store.database import Database


@dataclass(slots=True)
class RunningTask:
    task: Task
    """Replaced by the ended task once the job has finished."""
    known: KnownJob
    start_order: int


class TaskRunner:
    def __init__(
        self,
        database: Database,
        transactions: Transactions,
        steps: Steps,
        jobs: JobRegistry,
        notices: Notices,
        trash: Trash,
        home: Home,
    ) -> None:
        self.running: dict[str, RunningTask] = {}
        self._database = database
        self._transactions = transactions
        self._steps = steps
        self._jobs = jobs
        self._notices = notices
        self._trash = trash
        self._home = home
        jobs.subscribe("task", JobOwner(self._finish))

    def recover(self) -> None:
        for order, task in self._database.tasks.running().items():
            self.running[task.id] = RunningTask(task, self._jobs.known[task.id], order)

    def current(self, task: Task) -> Task:
        """Returns a running task with its pid and the size of its output, which are not stored."""
        if task.end:
            return task
        total, kept_from = output_extent(self._home.task_folder(task.chat_id, task.id))
        known = self._jobs.known.get(task.id)
        pid = known.pid if known else None
        return replace(task, pid=pid, total_bytes=total, kept_from_byte=kept_from)

    def launch(self, task: Task, spec: Spec, key: RequestKey, gate_key: str) -> RunningTask:
        """Stores a task with its job, and uses up the gate's decision on it."""
        folder = self._home.task_folder(task.chat_id, task.id)
        with self._transactions.change() as batch:
            description = f"acpmux task {task.id}"
            known = self._jobs.launch(task.id, "task", task.chat_id, folder, description, spec)
            task = replace(task, unit=self._jobs.supervisor.unit_name(known.job))
            order = self._database.tasks.add(task, key)
            running = self.running[task.id] = RunningTask(task, known, order)
            batch.undo.append(partial(self.running.pop, task.id, None))
            chat_name = None
            if task.chat_id:
                with self._steps.step(task.chat_id) as step:
                    gate_decisions.use_up(step.chat, gate_key)
                    tasks.record_change(step, task)
                chat_name = step.chat.name
            batch.after.append(partial(audit_log.log_task, task, chat_name))
        return running

    def _finish(self, known: KnownJob, exit: Exit) -> None:
        """Stores the task's end and its chat's acceptance of the notice in one transaction."""
        running, chat_id = self.running[known.job.id], known.chat_id
        task = replace(self.current(running.task), end=TaskEnd.of(exit))
        loaded = self._steps.find(chat_id) if chat_id else None
        is_owed = loaded is not None and tasks.owes_notice(task, loaded.chat)
        notice = self._notices.compose(task) if is_owed else None

        def announce() -> None:
            running.task = task
            del self.running[task.id]
            audit_log.log_task(task, loaded.chat.name if loaded else None)

        with self._transactions.change() as batch:
            self._database.tasks.save_end(task, is_owed)
            if loaded:
                with self._steps.step(loaded.chat.id) as step:
                    tasks.record_change(step, task)
                    is_accepted = notice is not None and self._notices.offer(step, task, notice)
            batch.after.append(announce)
            if loaded and is_accepted:
                batch.after.append(partial(self._notices.mark, task, loaded.chat.name))
            self._jobs.remove(known)
            if chat_id and not loaded:
                self._database.tasks.remove(task.id)
                self._discard_folder_of(chat_id)

    def purge(self, chat_id: str) -> None:
        """Deletes a chat's ended tasks, and stops the others, which are deleted as they finish."""
        self._database.tasks.remove_ended_of(chat_id)
        for task_id in self._running_in(chat_id):
            self._jobs.stop(task_id)
        self._discard_folder_of(chat_id)

    def _running_in(self, chat_id: str) -> list[str]:
        return [known.job.id for known in self._jobs.of_chat(chat_id) if known.job.kind == "task"]

    def _discard_folder_of(self, chat_id: str) -> None:
        if not self._running_in(chat_id):
            self._trash.add(self._home.tasks_folder(chat_id))

    def remove_expired(self) -> None:
        for task_id, chat_id in self._database.tasks.expired(clock.now() - tasks.KEPT_MS):
            with self._transactions.change():
                self._database.tasks.remove(task_id)
                self._trash.add(self._home.task_folder(chat_id, task_id))
                self._trash.add(self._home.notice_mark(chat_id, task_id))
