"""Background tasks, from their start to their removal."""

import os
import secrets
import shlex
from dataclasses import dataclass
from functools import partial

from acpmuxd.core import tasks as rules
from acpmuxd.core.errors import Refusal
from acpmuxd.core.exits import Exit
from acpmuxd.core.frames import Json
from acpmuxd.core.idempotency import RequestKey
from acpmuxd.core.words import SHORTEST_ID_PREFIX
from acpmuxd.hub import clock, environment, trail
from acpmuxd.hub.chats import Chats
from acpmuxd.hub.jobs import Jobs, KnownJob
from acpmuxd.hub.notices import Notices
from acpmuxd.hub.task_places import TaskPlaces
from acpmuxd.hub.trash import Trash
from acpmuxd.hub.writer import Writer
from acpmuxd.process.job import Spec, shell_argv
from acpmuxd.process.process_trees import environment_of
from acpmuxd.process.task_output import output_extent
from acpmuxd.process.unattended import unattended
from acpmuxd.protocol.requests import StartTask
from acpmuxd.store.database import Database


@dataclass(slots=True)
class Running:
    task: Json
    """The ended one, once the job is settled."""
    known: KnownJob
    start_order: int


def command_line(command: str | list[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)


class Tasks:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        chats: Chats,
        jobs: Jobs,
        notices: Notices,
        trash: Trash,
        places: TaskPlaces,
        socket: str,
    ) -> None:
        self.running: dict[str, Running] = {}
        self._database = database
        self._writer = writer
        self._chats = chats
        self._jobs = jobs
        self._notices = notices
        self._trash = trash
        self._places = places
        self._socket = socket

    def pick_up(self) -> None:
        for order, task in self._database.tasks.running().items():
            self.running[task["id"]] = Running(task, self._jobs.known[task["id"]], order)

    def find(self, prefix: str) -> Json:
        found = (
            self._database.tasks.with_id_prefix(prefix) if len(prefix) >= SHORTEST_ID_PREFIX else []
        )
        if len(found) != 1:
            problem = "more than one task's id starts with" if found else "there is no task"
            hint = "List the tasks with: acpmuxctl bg list --all"
            raise Refusal("task.not_found", f"{problem} {prefix}", hint)
        return found[0]

    def current(self, task: Json) -> Json:
        """With what is not stored while it runs."""
        if task["state"] != "running":
            return task
        total, kept_from = output_extent(self._places.folder(task["sessionId"], task["id"]))
        known = self._jobs.known.get(task["id"])
        return task | {"pid": known and known.pid, "totalBytes": total, "keptFromByte": kept_from}

    def check(self, chat_id: str | None, request: StartTask) -> str:
        """Returns the folder that it would run in."""
        chat = self._chats.get(chat_id).chat if chat_id else None
        in_chat = chat.running_tasks if chat else 0
        if in_chat >= rules.MAX_RUNNING_PER_CHAT or len(self.running) >= rules.MAX_RUNNING:
            raise Refusal(
                "limit.too_many_tasks",
                f"at most {rules.MAX_RUNNING_PER_CHAT} tasks run at once in a chat, "
                f"and {rules.MAX_RUNNING:,} in a hub",
                "Wait for some to end, or find some to stop with: acpmuxctl bg list",
            )
        cwd = request.cwd or (chat.cwd if chat else os.path.expanduser("~"))
        if not os.path.isdir(cwd):
            hint = "Make that folder, or name another."
            raise Refusal("task.folder_missing", f"the folder {cwd} does not exist", hint)
        return cwd

    def start(
        self, chat_id: str | None, request: StartTask, key: RequestKey, umask: int
    ) -> Running:
        cwd, command = self.check(chat_id, request), request.command
        task_id = secrets.token_hex(6)
        env = self._environment(chat_id, request.env) | {"PWD": cwd, "ACPMUX_TASK_ID": task_id}
        argv = shell_argv(command, env) if isinstance(command, str) else command
        spec = Spec(argv, cwd, env, self._socket, request.timeout_secs, request.memory_max, umask)
        folder = self._places.relative_folder(chat_id, task_id)
        with self._writer.change() as batch:
            known = self._jobs.launch(
                task_id, "task", chat_id, folder, f"acpmux task {task_id}", spec
            )
            task = rules.running(
                {
                    "id": task_id,
                    "sessionId": chat_id,
                    "command": command_line(command),
                    "cwd": cwd,
                    "description": request.description,
                    "notify": request.notify,
                    "unit": self._jobs.supervisor.unit_name(known.job),
                    "startedAt": clock.now(),
                }
            )
            order = self._database.tasks.add(task, key)
            self.running[task_id] = running = Running(task, known, order)
            batch.undo.append(partial(self.running.pop, task_id, None))
            name = None
            if chat_id:
                with self._chats.step(chat_id) as step:
                    step.chat.verdicts.pop(request.grant or key.key, None)
                    step.chat.running_tasks += 1
                    step.record_in(None, "task_update", task)
                    name = step.chat.name
            batch.after.append(partial(trail.task_changed, task, name))
        return running

    def _environment(self, chat_id: str | None, given: dict[str, str] | None) -> dict[str, str]:
        if chat_id is None:
            return environment.inheritable(given) | {"ACPMUX_SOCKET": self._socket}
        opened = self._chats.get(chat_id)
        kept = self._database.chats.secrets(opened.key)
        env = kept.env if given is None and kept.env else environment.inheritable(given)
        return env | environment.identity(self._socket, opened.chat, kept)

    def variables_changed(self, chat_id: str, given: dict[str, str] | None) -> dict[str, str]:
        """Those of `given` that differ from what the chat's agent and tasks are started with."""
        own, wanted = self._environment(chat_id, None), self._environment(chat_id, given)
        agent = self._jobs.agent_of(self._chats.get(chat_id).chat)
        usual = (own, unattended(own), environment_of(agent.pid) if agent and agent.pid else {})
        return {
            name: value
            for name, value in wanted.items()
            if not any(env.get(name) == value for env in usual)
        }

    def settle(self, known: KnownJob, exit: Exit) -> None:
        running, chat_id = self.running[known.job.id], known.chat_id
        task = rules.ended(self.current(running.task), exit)
        opened = self._chats.find(chat_id) if chat_id else None
        owed = opened is not None and not opened.chat.is_finished_run and rules.owes_notice(task)
        notice = self._notices.compose(task) if owed else None

        def announce() -> None:
            running.task = task
            del self.running[task["id"]]
            trail.task_changed(task, opened.chat.name if opened else None)

        with self._writer.change() as batch:
            self._database.tasks.settle(task, owed)
            if opened:
                with self._chats.step(opened.chat.id) as step:
                    step.chat.running_tasks -= 1
                    step.record_in(None, "task_update", task)
                    accepted = notice is not None and self._notices.offer(step, notice)
            batch.after.append(announce)
            if opened and accepted:
                batch.after.append(partial(self._notices.mark, task, opened.chat.name))
            self._jobs.remove(known)
            if chat_id and not opened:
                self._database.tasks.remove(task["id"])
                self._discard_folder_of(chat_id)

    def purge(self, chat_id: str) -> None:
        self._database.tasks.remove_ended_of(chat_id)
        for task_id in self._running_in(chat_id):
            self._jobs.stop(task_id)
        self._discard_folder_of(chat_id)

    def _running_in(self, chat_id: str) -> list[str]:
        return [known.job.id for known in self._jobs.of_chat(chat_id) if known.job.kind == "task"]

    def _discard_folder_of(self, chat_id: str) -> None:
        if not self._running_in(chat_id):
            self._trash.add(self._places.of_chat(chat_id))

    def remove_expired(self) -> None:
        for task_id, chat_id in self._database.tasks.expired(clock.now() - rules.KEPT_MS):
            with self._writer.change():
                self._database.tasks.remove(task_id)
                self._trash.add(self._places.folder(chat_id, task_id))
                self._trash.add(self._places.mark(chat_id, task_id))
