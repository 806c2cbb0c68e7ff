"""Starting, listing, reading, awaiting and stopping background tasks."""

import asyncio
import os
import secrets
import shlex
from dataclasses import dataclass
from typing import NamedTuple

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import DEFAULT_POOL, SHORTEST_ID_PREFIX, Json
from acpmuxd.config import Config
from acpmuxd.core import tasks
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.access.request_title import shown_variables
from acpmuxd.core.idempotency import RequestKey, request_key
from acpmuxd.core.limits import pools
from acpmuxd.core.limits.counters import Hops
from acpmuxd.core.queue import riders
from acpmuxd.core.tasks import Task
from acpmuxd.hub import clock
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.jobs import environment
from acpmuxd.hub.jobs.job_registry import JobRegistry
from acpmuxd.hub.jobs.task_runner import TaskRunner, UnfinishedTask
from acpmuxd.hub.places import Home
from acpmuxd.hub.services.callers import CallerService
from acpmuxd.hub.services.permissions import PermissionService
from acpmuxd.process.job_processes import environment_of
from acpmuxd.process.job_spec import Spec, shell_argv
from acpmuxd.process.non_interactive import non_interactive_env
from acpmuxd.process.task_output import OutputSlice, read_output
from acpmuxd.protocol.requests import ListTasks, StartTask
from acpmuxd.store.database import Database
from acpmuxd.store.tasks import EndedRow

MAX_LISTED = 20_000
ENDED_LISTED = 50
_UNFINISHED_FIRST = 10**15
"""A cursor counts down through the unfinished tasks, from above this, and then the ended ones."""


class TaskPage(NamedTuple):
    unfinished: list[Task]
    ended: list[EndedRow]
    next_before: int | None


@dataclass(repr=False, eq=False)
class TaskService:
    _database: Database
    _transactions: Transactions
    _config: Config
    _steps: Steps
    _jobs: JobRegistry
    _runner: TaskRunner
    _callers: CallerService
    _permissions: PermissionService
    _home: Home

    async def start(
        self, caller: Caller, chat_id: str | None, request: StartTask, umask: int
    ) -> Task:
        """Starts or queues a task, or finds the one that this request's first try made."""
        asked_for = request.model_dump(exclude={"session_id", "env", "wait_for_pid"})
        if request.pool == DEFAULT_POOL:
            del asked_for["pool"]  # So a repeat matches a first try that predates pools.
        key = request_key(request.idempotency_key or clock.new_id(), chat_id, asked_for)
        if self._database.tasks.with_request_key(key) is None:
            self._check_pool(request.pool)
            cwd = self._checked_folder(chat_id, request)
            await self._jobs.supervisor.check(request.memory_max)
            await self._pass_gate(caller, request, key.key, cwd)
            # That lasts a moment or ends the hub, so the caller is not told of a queue for it.
            await self._runner.wait_until_unblocked()
        if first := self._database.tasks.with_request_key(key):
            await self._transactions.committed()
            if (entry := self._runner.unfinished.get(first.id)) is None:
                return self.find(first.id)
        else:
            entry = self._add(chat_id, request, key, umask, self._callers.hops(caller))
            await self._transactions.committed()
        if (known := entry.known) and not entry.task.is_queued:
            if request.wait_for_pid:
                await known.has_pid.wait()
            elif known.handed_over:
                await asyncio.shield(known.handed_over)
        return self._runner.current(entry.task)

    def find(self, prefix: str) -> Task:
        """Returns the task, as it is stored, whose id alone starts with `prefix`."""
        self._transactions.flush()
        is_long_enough = len(prefix) >= SHORTEST_ID_PREFIX
        found = self._database.tasks.with_id_prefix(prefix) if is_long_enough else []
        if len(found) != 1:
            problem = "more than one task's id starts with" if found else "there is no task"
            hint = "List the tasks with: acpmuxctl bg list --all"
            raise Refusal("task.not_found", f"{problem} {prefix}", hint)
        return found[0]

    def page(self, chat_id: str | None, before: int | None, request: ListTasks) -> TaskPage:
        """Returns unfinished tasks and then ended ones, each newest first."""
        self._transactions.flush()
        limit = MAX_LISTED if request.all else request.limit
        entries = [
            entry
            for entry in reversed(self._runner.in_order())
            if (before is None or _UNFINISHED_FIRST + entry.order < before)
            and request.state in (None, entry.task.state)
            and chat_id in (None, entry.task.chat_id)
        ]
        listed = [self._runner.current(entry.task) for entry in entries[:limit]]
        if len(entries) > len(listed):
            return TaskPage(listed, [], _UNFINISHED_FIRST + entries[len(listed)].order + 1)
        room = ENDED_LISTED if limit is None else limit - len(listed)
        ended = self._database.tasks.ended(chat_id, request.state, before, room + 1)
        return TaskPage(listed, ended, ended.pop().end_order + 1 if len(ended) > room else None)

    def usage(self, running: list[Task]) -> dict[str, tuple[int, float]]:
        """Returns memory bytes and CPU seconds by task id."""
        return self._jobs.supervisor.usage([task.id for task in running])

    async def wait(self, caller: Caller, prefix: str, timeout_ms: int | None) -> Task:
        task = self.find(prefix)
        if entry := self._runner.unfinished.get(task.id):
            async with clock.wait_timeout(timeout_ms, f"the task {task.id}"):
                await entry.finished.wait()
            task = entry.task
        await self._note_known(caller, task)
        return task

    async def stop(self, caller: Caller, prefix: str) -> Task:
        task = self.find(prefix)
        if entry := self._runner.unfinished.get(task.id):
            if entry.known:
                await self._jobs.stop_even_on_a_full_disk(task.id)
            else:
                self._runner.stop_queued(entry)
                await self._transactions.committed()
            await entry.finished.wait()
            task = entry.task
        await self._note_known(caller, task)
        return task

    async def output(
        self, caller: Caller, prefix: str, from_byte: int, max_bytes: int, wait: bool
    ) -> tuple[Task, OutputSlice]:
        """Returns a task and a piece of its output. `wait`: only once there is more, or it ends."""
        task = self.find(prefix)
        if wait and (entry := self._runner.unfinished.get(task.id)):
            if task.is_queued:
                await entry.left_queue.wait()
            await self._jobs.supervisor.wait_for_output(task.id, from_byte)
            if self._runner.current(entry.task).total_bytes <= from_byte:
                await entry.finished.wait()
            task = entry.task
        if wait:
            await self._note_known(caller, task)
        piece = read_output(self._home.task_folder(task.chat_id, task.id), from_byte, max_bytes)
        return self._runner.current(task), piece

    async def _note_known(self, caller: Caller, task: Task) -> None:
        """Lets the notice start no turn, if the task's own agent is being told of its end."""
        is_own_agent = caller.chat_id == task.chat_id and caller.task_id is None
        if task.chat_id and task.end and task.notify and is_own_agent:
            with self._steps.step(task.chat_id) as step:
                riders.note_known(step, task.id)
            await self._transactions.committed()

    def _check_pool(self, pool: str) -> None:
        if pool == DEFAULT_POOL:
            return
        config = self._config
        config.refresh()
        if config.error and pool not in config.values.pools:
            config.require_valid()
        pools.check_name(pool, config.values.pools, config.path)

    def _checked_folder(self, chat_id: str | None, request: StartTask) -> str:
        """Returns the folder that the task would run in, or refuses one that cannot start."""
        chat = self._steps.get(chat_id).chat if chat_id else None
        tasks.check_room(chat.running_tasks if chat else 0, len(self._runner.unfinished))
        cwd = request.cwd or (chat.cwd if chat else os.path.expanduser("~"))
        if not os.path.isdir(cwd):
            hint = "Make that folder, or name another."
            raise Refusal("task.folder_missing", f"the folder {cwd} does not exist", hint)
        return cwd

    async def _pass_gate(self, caller: Caller, request: StartTask, key: str, cwd: str) -> None:
        if caller.chat_id is None:
            return
        command = _command_line(request.command).encode(errors="backslashreplace").decode()
        given: Json = {"command": command, "cwd": cwd, "description": request.description}
        # A variable such as BASH_ENV could make a harmless command do anything.
        if shown := shown_variables(self._changed_variables(caller.chat_id, request.env)):
            given |= {"changedVariables": list(shown), "env": shown}
        tool_call = {"kind": "execute", "title": command, "rawInput": given}
        granted_command = command if request.grant else None
        await self._permissions.pass_gate(caller, request.grant or key, tool_call, granted_command)

    def _add(
        self, chat_id: str | None, request: StartTask, key: RequestKey, umask: int, hops: Hops
    ) -> UnfinishedTask:
        cwd, command = self._checked_folder(chat_id, request), request.command
        task = Task(
            id=secrets.token_hex(6),
            chat_id=chat_id,
            command=tasks.listed_command(_command_line(command)),
            cwd=cwd.encode(errors="replace").decode(),
            description=request.description,
            notify=request.notify,
            unit=None,
            started_at=clock.now(),
            pool=request.pool,
            hops=hops,
        )
        env = self._environment(chat_id, request.env) | {"PWD": cwd, "ACPMUX_TASK_ID": task.id}
        argv = shell_argv(command, env) if isinstance(command, str) else command
        limits = request.timeout_secs, request.memory_max
        spec = Spec(argv, cwd, env, self._home.socket, *limits, umask)
        return self._runner.add(task, spec, key, gate_key=request.grant or key.key)

    def _environment(self, chat_id: str | None, given: dict[str, str] | None) -> dict[str, str]:
        if chat_id is None:
            return environment.inheritable(given) | {"ACPMUX_SOCKET": self._home.socket}
        chat = self._steps.get(chat_id).chat
        kept = self._database.chats.secrets(chat_id)
        env = kept.env if given is None and kept.env else environment.inheritable(given)
        return env | environment.identity(self._home.socket, chat, kept)

    def _changed_variables(self, chat_id: str, given: dict[str, str] | None) -> dict[str, str]:
        """Returns those of `given` that the chat's agent and tasks are not started with anyway."""
        own, wanted = self._environment(chat_id, None), self._environment(chat_id, given)
        agent = self._jobs.agent_of(self._steps.get(chat_id).chat)
        usual = (
            own,
            non_interactive_env(own),
            environment_of(agent.pid) if agent and agent.pid else {},
        )
        return {
            name: value
            for name, value in wanted.items()
            if not any(env.get(name) == value for env in usual)
        }


def _command_line(command: str | list[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)
