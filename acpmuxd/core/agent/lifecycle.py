"""A chat's agent from start to end, and the chat's own closing and reopening.

    Asleep ──► Starting ──► Live ──► Stopping ──► Asleep
An agent that exits is Asleep from any state. No turn or request outlasts Live.
"""

from collections.abc import Container
from dataclasses import replace

from acpmuxd.common.errors import Reason
from acpmuxd.core.access import gate, permission_requests
from acpmuxd.core.agent import background_turns, turns
from acpmuxd.core.agent.events import Failure, Ready, TurnEnded
from acpmuxd.core.chat import Asleep, Chat, Live, Starting, Stopping, TimerName
from acpmuxd.core.limits import outages
from acpmuxd.core.queue import continuation, drain, editing, intake, retries
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.queue.prompts import (
    Done,
    Waiting,
)
from acpmuxd.core.step import StartAgent, Step, StopAgent
from acpmuxd.core.team import briefing, news, replies
from acpmuxd.core.view import outcomes

STARTUP_MS = 60_000
CONTEXT_LOST = "The agent's earlier context could not be restored; it starts without it."


def _record_state(step: Step, state: str, text: str) -> None:
    step.record_in(None, "agent_state", {"state": state, "text": text})


def ask_for_agent(step: Step) -> None:
    """Has the agent started as soon as admission allows, even with no prompt waiting."""
    step.chat.wants_agent = not isinstance(step.chat.agent, Starting | Live)
    step.disarm("restart")


def start_agent(step: Step) -> None:
    """Launches a sleeping agent. The limit on its start-up counts from here."""
    chat = step.chat
    chat.agent, chat.wants_agent = Starting(step.context.new_id()), False
    if chat.context_id is None:
        continuation.forget(step)
    step.arm("startup", STARTUP_MS)
    step.commands.append(StartAgent(chat.agent.job_id))


def agent_launched(step: Step, lacks_gate: bool, left_out: list[str]) -> None:
    """Notes what the launch found, and records any settings that it left out."""
    chat = step.chat
    if isinstance(chat.agent, Starting):
        chat.agent = replace(chat.agent, lacks_gate=lacks_gate)
    is_news, chat.left_out = left_out != chat.left_out, left_out
    if is_news and left_out:
        step.record_in(None, "remark", {"text": describe_left_out(chat)})


def describe_left_out(chat: Chat) -> str:
    git = [path for path in chat.left_out if path.endswith(".git/config")]
    settings = [path for path in chat.left_out if path not in git]
    effects = [f"the agent starts without its {', '.join(settings)}"] if settings else []
    effects += [f"git commands will be asked about, as {path} may run programs" for path in git]
    return (
        f"This folder is not trusted, so {', and '.join(effects)}. "
        f"To let them in: acpmuxctl session set {chat.name} --trust"
    )


def agent_ready(step: Step, ready: Ready) -> None:
    """Makes a starting agent live, unless it would run commands unasked."""
    chat = step.chat
    if not isinstance(chat.agent, Starting):
        return
    lacks_gate = chat.agent.lacks_gate and ready.needs_gate != ""
    if lacks_gate and ready.needs_gate and chat.asks_every_command:
        message = (
            f"this agent is {ready.needs_gate}, which runs some commands unasked. Add "
            f'runs = "{ready.needs_gate}" under [harness.{chat.harness}] in the config file, '
            "and let a wrapper pass its arguments on"
        )
        start_failed(step, Failure("startup", message))
        return
    chat.agent = Live(
        chat.agent.job_id,
        ready.can_steer,
        ready.marks_own_turns,
        lacks_gate=lacks_gate,
        is_outdated=chat.agent.is_outdated,
        reads_anything=ready.reads_anything,
        leaves_calls_running=ready.leaves_calls_running,
        first_mode=ready.mode,
    )
    step.disarm("startup")
    if (streak := chat.failure_streak) and streak.at_start and not streak.after_ready:
        chat.failure_streak = None
    if ready.context_lost:
        _note_lost_context(step)
    if ready.cuts_instructions and not chat.was_briefed:
        briefing.make_due(chat, "place")
    _record_state(step, "ready", "The agent is ready.")
    step.hold(step.queue.persons, None)


def stop_agent(step: Step, failure: Failure | None = None) -> None:
    """Ends the agent, with its turn and its requests.

    Without a failure the turn counts as cancelled, but only a real cancel holds messages.
    """
    chat = step.chat
    if not isinstance(chat.agent, Starting | Live):
        return
    chat.agent = Stopping(chat.agent.job_id)
    chat.reported_mode, chat.setting_changes = None, {}
    step.disarm("startup", "idle", "cancel", "mode")
    permission_requests.cancel_all(step)
    background_turns.end(step, "exit")
    holds = chat.turn is not None and chat.turn.cancelled and not chat.closed
    if chat.turn and failure is None:
        chat.turn.cancelled = True
    turns.end(step, TurnEnded("cancelled", failure), holds)
    step.commands[:] = [
        command for command in step.commands if isinstance(command, StartAgent | StopAgent)
    ]
    step.commands.append(StopAgent(chat.agent.job_id))


def can_sleep(step: Step) -> bool:
    """True if ending the agent would lose nothing, not even a process that it left running."""
    return step.chat.is_idle and not step.context.has_detached_processes(step.chat)


def put_to_sleep(step: Step, why: str) -> None:
    stop_agent(step)
    _record_state(step, "asleep", why)


def context_gone(step: Step) -> None:
    """Stops an agent that cannot resume its context, so that the next starts without it."""
    stop_agent(step)
    _note_lost_context(step)


def _note_lost_context(step: Step) -> None:
    step.chat.context_id = step.chat.context_used = None
    continuation.forget(step)
    briefing.make_due(step.chat, "context")
    _record_state(step, "context_lost", CONTEXT_LOST)
    outcomes.raise_alert(step, "context_lost", CONTEXT_LOST)
    news.tell(step, "has lost its context. Send it again what it needs to know.")


def start_failed(step: Step, failure: Failure, reason: Reason | None = None) -> None:
    """Withdraws awaited prompts, holds the person's others, and times the next try.

    `reason` is for a start that the hub itself refused.
    """
    chat = step.chat
    was_ready = isinstance(chat.agent, Live)
    stop_agent(step, failure)
    _record_state(step, "start_failed", failure.message)
    if outages.note_failure(step, failure):
        if failure.kind == "login":
            drain.drop_waiting_digests(step, retries.REASONS["login"], failure.message)
            retries.note_missing_login(step, failure, at_start=True)
        return
    news.tell(step, f"could not start: {failure.message}", news.FAILURE, "child_died")
    reason = reason or retries.REASONS[failure.kind]
    drain.drop_waiting_digests(step, reason, failure.message)
    retries.withdraw_awaited(step, reason, failure.message)
    step.hold(step.queue.persons, "failed")
    retries.note_failure(step, failure, at_start=True, after_ready=was_ready)
    step.arm("restart", retries.delay_ms(step))


def agent_exited(step: Step, how: str, by_reboot: bool) -> None:
    """Fails what the agent was doing, and tells a parent chat."""
    chat = step.chat
    if isinstance(chat.agent, Starting) and not by_reboot:
        start_failed(step, Failure("startup", f"the agent {how}"))
    elif isinstance(chat.agent, Starting | Live):
        was_working = chat.turn is not None
        stop_agent(step, Failure("died", f"the agent {how}", by_reboot))
        _record_state(step, "exited", f"The agent {how}")
        if was_working or not by_reboot:
            news.tell(step, f"died: it {how}", news.FAILURE if was_working else None, "child_died")
    chat.agent = Asleep()


def own_work_changed(step: Step, pending: bool) -> None:
    if isinstance(step.chat.agent, Live):
        step.chat.agent = replace(step.chat.agent, has_own_work=pending)


def close(step: Step, by_person: bool = True) -> None:
    """Closes a chat: its agent ends, and its queue and tasks stay."""
    chat = step.chat
    if chat.closed:
        return
    chat.closed, chat.wants_agent = True, False
    stop_agent(step)
    permission_requests.cancel_all(step)
    drain.drop_waiting_digests(step, "session.closed", "the chat was closed")
    replies.excuse(step, list(step.queue.unanswered.values()), "the chat is closed")
    replies.drop_assignment(step)
    if by_person and not (chat.is_run and chat.unrest is None):  # A run closes itself.
        news.tell(step, "was closed by the person.")
    chat.timers.clear()
    chat.failure_streak, chat.alerts, chat.held_since = None, {}, None
    for prompt in list(step.queue) if chat.is_run else ():
        # Its own prompt would run whenever somebody opened the chat.
        if prompt.sender.address in (None, chat.parent) or prompt.kind == "notice":
            editing.withdraw(step, prompt)
    # Whoever closed it needs no call about the turn that this ended.
    step.pings.clear()
    step.record_in(None, "chat_changed", {"closed": True})
    step.sender_errors = dict.fromkeys(step.queue.unanswered, intake.closed(chat.name, kept=True))


def reopen(step: Step) -> None:
    """Opens a chat, asks for its agent, probes its outage, and frees what failures had held."""
    chat = step.chat
    if chat.closed:
        chat.closed = chat.is_run = False
        chat.paused |= step.context.host.paused
        step.record_in(None, "chat_changed", {"closed": False})
    outages.probe_now(step.context.host, [chat])
    outages.trust_login(chat)
    ask_for_agent(step)
    step.free("failed")


def may_reuse_name(chat: Chat, queue: Queue) -> bool:
    """True for a run that is over, even if its client was killed before it closed the chat."""
    is_over = not (chat.last_turn is None or queue.unanswered or chat.unrest)
    return chat.is_run and (chat.closed or is_over)


def is_used_by_others(
    chat: Chat, queue: Queue, own_prompt_ids: Container[str], has_children: bool
) -> bool:
    """True if closing the chat would end or strand more than the caller's own prompts."""
    others_wait = any(prompt_id not in own_prompt_ids for prompt_id in queue.unanswered)
    return others_wait or has_children or chat.running_tasks > 0


def purge(step: Step, by_person: bool = True) -> None:
    """Closes a chat, and answers every waiting prompt as cancelled."""
    close(step, by_person)
    if step.chat.budget:
        step.context.host.set_budget(step.chat.id, None)
    step.sender_errors.clear()
    for prompt in list(step.queue.unanswered.values()):
        if isinstance(prompt.state, Waiting):
            step.answer(prompt, Done(prompt.turn_id, "cancelled"))


def hub_restarted(step: Step) -> None:
    """Drops waiting digests, and restarts the timers that need a hub to be listening."""
    why = "the hub restarted before it began"
    drain.drop_waiting_digests(step, "inbox_digest.dropped", why, keeps_cut=True)
    gate.await_askers(step)
    if step.chat.turn:
        step.chat.turn.spans_restart = True
    # These measure the agent's silence, and no hub was listening.
    waits: tuple[TimerName, ...] = ("startup", "cancel", "silence", "idle", "mode", "stall")
    for name in waits:
        if timer := step.chat.timers.get(name):
            step.arm(name, timer.delay)
