"""Decides which of Claude Code's work belongs to which turn.

Claude Code works in runs, each ended by one `result`. A run is the hub's from the moment that a
message of the hub's is reported `started`, whoever began the run. Neither the time of writing nor
the `result` itself says that reliably.
"""

from dataclasses import replace

from acpmuxd.agents.claude import own_work
from acpmuxd.agents.claude.connection import ClaudeConnection, ClaudeTurn, Interruption
from acpmuxd.agents.claude.frames import Lifecycle, RateLimit, Response, Result, System
from acpmuxd.agents.claude.outcomes import LOGIN_REMEDY, outcome
from acpmuxd.agents.claude.prompts import write_message
from acpmuxd.agents.content import slash_command
from acpmuxd.agents.translator import Ending
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import SendPrompt, SendSteer
from acpmuxd.core.agent.events import (
    BackgroundTurnEnded,
    BackgroundTurnStarted,
    ContextChanged,
    Failure,
    PromptTaken,
    Remark,
    StartFailed,
    SteerRead,
    SteerRefused,
    TurnEnded,
)

_LOGIN_REFUSED = Failure("login", f"the API refused Claude Code's credentials ({LOGIN_REMEDY})")


def prompt(claude: ClaudeConnection, command: SendPrompt) -> None:
    claude.state.turn = ClaudeTurn(
        command.delivery_id, only_compacts=slash_command(command) == "/compact"
    )
    write_message(claude, command)


def steer(claude: ClaudeConnection, command: SendSteer) -> None:
    turn = claude.state.turn
    if turn is None or turn.interrupted:
        claude.events.append(SteerRefused(command.delivery_id))
    else:
        turn.steers.append(command.delivery_id)
        write_message(claude, command)


def interrupt(claude: ClaudeConnection, why: Interruption) -> None:
    if claude.state.turn is not None:
        claude.state.turn.interrupted = why
    # A plain interrupt misses a message that has not started yet, which then runs.
    claude.request("interrupt", {"cancel_queued": True}, "interrupt")


def on_interrupted(claude: ClaudeConnection, call: Json, response: Response) -> None:
    _end_turn_if_complete(claude)


def on_lifecycle(claude: ClaudeConnection, frame: Lifecycle) -> None:
    state, turn = claude.state, claude.state.turn
    message, step = frame.command_uuid, frame.state
    if step == "started":
        if turn is not None and message in (turn.prompt, *turn.steers):
            _on_started(claude, turn, message)
        elif state.run == "none":
            state.cause = "scheduled"
    elif turn is not None and step in ("completed", "cancelled", "discarded", "refused"):
        _on_closed(claude, turn, message, step)


def _on_started(claude: ClaudeConnection, turn: ClaudeTurn, message: str) -> None:
    if claude.state.run == "none":
        claude.state.run, turn.opener = "hub_starting", message
    elif claude.state.run != "hub_starting":
        claude.state.run = "hub"
    turn.end = None  # A steer got in ahead of the interrupt, which will end its run too.
    if not turn.taken:
        turn.taken = True
        claude.events.append(PromptTaken())
    if message != turn.prompt:
        turn.steers.remove(message)
        claude.events.append(SteerRead(message))


def _on_closed(claude: ClaudeConnection, turn: ClaudeTurn, message: str, step: str) -> None:
    """Refuses a steer or ends a turn whose message never ran, since no `result` follows then."""
    opens_run = message == (turn.opener or turn.prompt) and turn.end is None
    if message in turn.steers:
        turn.steers.remove(message)
        claude.events.append(SteerRefused(message))
    elif opens_run and claude.state.run != "hub":
        if claude.state.run == "hub_starting":
            claude.state.run = "none"
        if turn.interrupted:
            _note_end(turn, "cancelled", None)
        else:
            failure = Failure("error", f"Claude Code did not run the prompt ({step})")
            _note_end(turn, "end_turn", failure)
    _end_turn_if_complete(claude)


def on_init(claude: ClaudeConnection, frame: System) -> None:
    state = claude.state
    if (session_id := frame.session_id) not in ("", state.session_id):
        state.session_id = session_id
        claude.events.append(ContextChanged(session_id))
    if state.run == "none":
        state.run, state.trigger, state.cause = "own_silent", state.cause, "system"
    elif state.run == "hub_starting":
        state.run = "hub"
        if state.cause == "scheduled":  # The tick was merged into our run.
            state.cause = "system"


def on_task_notification(claude: ClaudeConnection, frame: System) -> None:
    """Notes the trigger of the next own run. A slow foreground shell's notice starts no run."""
    if frame.task_id in claude.state.tasks or frame.has_reason:
        claude.state.cause = "task_notification"


def on_tool_boundary(claude: ClaudeConnection) -> None:
    """Forgets a waiting notification, which the model reads here, so that it starts no run."""
    claude.state.cause = "system"


def start_own_turn_if_silent(claude: ClaudeConnection) -> None:
    """Announces a run that Claude Code began by itself, just before its first work."""
    if claude.state.run == "own_silent":
        claude.state.run = "own"
        claude.events.append(BackgroundTurnStarted(claude.state.trigger))


def on_api_retry(claude: ClaudeConnection, frame: System) -> None:
    error, attempt = frame.error[:100], frame.attempt
    claude.events.append(Remark(f"the model's API failed ({error}); retry {attempt!s:.10}"))
    turn = claude.state.turn
    # One retry may renew a token. The other nine would keep the person waiting three minutes.
    if error == "authentication_failed" and attempt != 1 and turn and not turn.interrupted:
        interrupt(claude, "login")


def on_rate_limit(claude: ClaudeConnection, limit: RateLimit) -> None:
    seconds = limit.resets_at if limit.status == "rejected" else None
    claude.state.resets_at = round(seconds * 1000) if seconds else None


def on_result(claude: ClaudeConnection, result: Result) -> None:
    state = claude.state
    reason, failure = outcome(result, state.api_error, state.resets_at)
    if failure and state.api_error and failure.kind != "startup":
        start_own_turn_if_silent(claude)
    run, state.run, state.api_error = state.run, "none", ""
    if not result.is_error:
        state.resets_at = None
    if failure and failure.kind == "startup":  # Only a call shows that a model is unknown.
        claude.events.append(StartFailed(failure))
    elif state.turn is not None and run in ("hub", "hub_starting"):
        _note_end(state.turn, reason, failure)
        _end_turn_if_complete(claude)
    else:
        if failure:
            claude.events.append(Remark(f"a background turn failed: {failure.message}"))
        if run == "own":
            claude.events.append(BackgroundTurnEnded(failure))
    own_work.after_run(claude)


def _note_end(turn: ClaudeTurn, reason: str, failure: Failure | None) -> None:
    if turn.interrupted == "login" and reason == "cancelled":
        reason, failure = "end_turn", replace(_LOGIN_REFUSED, prompt_in_context=turn.taken)
    elif turn.interrupted == "cancel" and failure:
        reason, failure = "cancelled", None
    turn.end = Ending(reason, failure)


def _end_turn_if_complete(claude: ClaudeConnection) -> None:
    """Ends a turn that has its result. After an interrupt, each steer's fate must be known too."""
    turn = claude.state.turn
    if turn is None or turn.end is None:
        return
    steers = turn.steers
    if turn.interrupted and (steers or claude.awaits("interrupt")):
        return
    is_kept = turn.end.reason == "cancelled" and turn.taken
    claude.state.turn = ClaudeTurn(steers[0], steers[1:]) if steers else None
    claude.events.append(TurnEnded(turn.end.reason, turn.end.failure, tuple(steers), is_kept))
