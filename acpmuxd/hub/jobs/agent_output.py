"""Reading each agent's output into its chat, and its exit after the last of that."""

import asyncio
from functools import partial

from acpmuxd.core.agent import lifecycle
from acpmuxd.core.exits import Exit, describe_agent_exit
from acpmuxd.core.step import Step
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.engine.trash import Trash
from acpmuxd.hub.jobs.agents import Agents
from acpmuxd.hub.jobs.job_registry import JobOwner, JobRegistry, KnownJob
from acpmuxd.hub.jobs.read_throttle import ReadThrottle

TRICKLE_BYTES = 16 * 1024


class AgentOutput:
    def __init__(
        self,
        transactions: Transactions,
        steps: Steps,
        jobs: JobRegistry,
        agents: Agents,
        trash: Trash,
    ) -> None:
        self._transactions = transactions
        self._steps = steps
        self._jobs = jobs
        self._agents = agents
        self._trash = trash
        self._throttle = ReadThrottle(self._read_until_committed, jobs.supervisor.listen_to_output)
        jobs.subscribe("agent", JobOwner(self._finish, self._on_output))

    def catch_up(self, chat_id: str) -> None:
        """Reads what the chat's agent wrote before the request that it has just made."""
        if known := self._jobs.agent_of(self._steps.get(chat_id).chat):
            self._read_until_committed(known.job.id)

    def _on_output(self, known: KnownJob) -> None:
        self._throttle.wake(known.job.id)

    def _read_until_committed(self, job_id: str) -> None:
        self._transactions.retry_until_committed(partial(self._read, job_id), key=("read", job_id))

    def _read(self, job_id: str) -> bool:
        """Runs one step on the agent's new output. Returns whether there is more."""
        known = self._jobs.known.get(job_id)
        loaded = self._steps.find(known.chat_id) if known and known.chat_id else None
        channel = self._agents.channel(loaded.chat) if loaded else None
        data, more = channel.read() if channel else (b"", False)
        if loaded and channel and data:
            with self._steps.step(loaded.chat.id) as step:
                channel.feed(step, data)
            is_trickle = step.streamed == len(step.records) and len(data) < TRICKLE_BYTES
            self._throttle.was_read(job_id, is_trickle and not more, more)
        return more

    def _finish(self, known: KnownJob, exit: Exit) -> None:
        assert known.chat_id is not None
        if self._read(known.job.id):
            asyncio.get_running_loop().call_soon(self._jobs.finish, known.job.id)
            return
        self._throttle.forget(known.job.id)
        with self._transactions.change():
            if loaded := self._steps.find(known.chat_id):
                with self._steps.step(known.chat_id) as step:
                    self._report_exit(step, exit)
            self._jobs.remove(known)
            self._trash.add(known.job.folder)
        if loaded:
            self._agents.keep_context(step.chat)

    def _report_exit(self, step: Step, exit: Exit) -> None:
        stderr_tail = b""
        if channel := self._agents.channel(step.chat):
            channel.feed(step, b"\n")
            stderr_tail = channel.spools.stderr_tail()
        lifecycle.agent_exited(step, describe_agent_exit(exit, stderr_tail), exit.by_shutdown)
        step.commands.clear()
        self._agents.forget(step.chat.id)
