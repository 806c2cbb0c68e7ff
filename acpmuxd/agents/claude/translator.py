"""Routes Claude Code's frames and the hub's commands."""

from collections.abc import Callable

from acpmuxd.agents.claude import (
    briefing,
    handshake,
    messages,
    own_work,
    settings,
    turns,
    unreadable,
    usage,
)
from acpmuxd.agents.claude.access import hooks, permissions
from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.frames import (
    HookInput,
    Lifecycle,
    MessageFrame,
    RateLimit,
    RequestFrame,
    Response,
    Result,
    System,
)
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import (
    AnswerBriefing,
    AnswerPermission,
    Cancel,
    Command,
    Configure,
    SendPrompt,
    SendSteer,
)
from acpmuxd.core.agent.events import ContextMeasured, ContextReduced, Remark


def _on_work_counted(claude: ClaudeConnection, call: Json, response: Response) -> None:
    settings.on_mode_seen(claude, response.answer.current_permission_mode)
    own_work.on_work_counted(claude, call, response)


_ON_RESPONSE = {
    "initialize": handshake.on_initialized,
    "pin": handshake.on_settings_pinned,
    "hooks": handshake.on_hooks_listed,
    "first_mode": handshake.on_first_mode_set,
    "servers": handshake.on_servers_set,
    "model": settings.on_model_set,
    "mode": settings.on_mode_set,
    "interrupt": turns.on_interrupted,
    "report": _on_work_counted,
    "usage": usage.on_restored_totals,
}


def _on_control_response(claude: ClaudeConnection, response: Response) -> None:
    if call := claude.state.calls.pop(response.request_id, None):
        _ON_RESPONSE[call["purpose"]](claude, call, response)


def _on_control_request(claude: ClaudeConnection, frame: RequestFrame) -> None:
    request = frame.request
    if request.subtype == "can_use_tool":
        permissions.on_request(claude, frame.request_id, request)
    elif request.callback_id in briefing.CALLBACK_IDS:
        hook = HookInput.parse(request.input)
        briefing.on_hook(claude, frame.request_id, request.callback_id, hook)
    elif request.subtype == "hook_callback":
        hooks.on_hook(claude, frame.request_id, HookInput.parse(request.input))
    else:
        claude.refuse(frame.request_id, f"Method not found: {request.subtype:.100}")


def _on_result(claude: ClaudeConnection, result: Result) -> None:
    if not claude.state.ready and claude.state.run == "none" and result.is_error:
        handshake.on_failed_start(claude, result)
    else:
        messages.before_result(claude, result)
        usage.on_result(claude, result)
        turns.on_result(claude, result)


def _remark(claude: ClaudeConnection, frame: System) -> None:
    if frame.content:
        claude.events.append(Remark(frame.content[:2000]))


def _on_compacted(claude: ClaudeConnection, frame: System) -> None:
    messages.on_context_changed(claude, "compacted")
    if not frame.by_subagent:
        claude.events.append(ContextMeasured(frame.compact_metadata.post_tokens, None))
        briefing.on_compacted(claude)


_ON_SYSTEM: dict[str, Callable[[ClaudeConnection, System], None]] = {
    "init": turns.on_init,
    "hook_started": own_work.on_hook_started,
    "hook_response": own_work.on_hook_ended,
    "api_retry": turns.on_api_retry,
    "task_notification": turns.on_task_notification,
    "background_tasks_changed": own_work.on_tasks_changed,
    "model_fallback": _remark,
    "informational": _remark,
    "compact_boundary": _on_compacted,
}


def _on_system(claude: ClaudeConnection, frame: System) -> None:
    if not frame.by_subagent:
        settings.on_mode_seen(claude, frame.permission_mode)
    if handler := _ON_SYSTEM.get(frame.subtype):
        handler(claude, frame)


class ClaudeTranslator(ClaudeConnection):
    def begin(self) -> None:
        handshake.initialize(self)

    def read(self, frame: Json) -> None:
        match frame.get("type"):
            case "stream_event":
                messages.on_stream_event(self, frame)
            case "assistant":
                messages.on_assistant(self, MessageFrame.parse(frame))
            case "user":
                messages.on_user(self, MessageFrame.parse(frame))
            case "system":
                _on_system(self, System.parse(frame))
            case "command_lifecycle":
                turns.on_lifecycle(self, Lifecycle.parse(frame))
            case "conversation_reset":
                messages.on_context_changed(self, "cleared")
                usage.on_cleared(self)
                self.events.append(ContextReduced("prompt"))
            case "rate_limit_event":
                turns.on_rate_limit(self, RateLimit.parse(frame.get("rate_limit_info")))
            case "result":
                _on_result(self, Result.parse(frame))
            case "control_request":
                _on_control_request(self, RequestFrame.parse(frame))
            case "control_response":
                _on_control_response(self, Response.parse(frame.get("response")))
            case "control_cancel_request":
                permissions.on_request_cancelled(self, RequestFrame.parse(frame).request_id)

    def refuse_unreadable(self, head: bytes, tail: bytes) -> None:
        if result := unreadable.as_result(head, tail):
            self.read(result)
        else:
            unreadable.refuse_request(self, head, tail)

    def run_command(self, command: Command) -> None:
        match command:
            case SendPrompt():
                turns.prompt(self, command)
            case SendSteer():
                turns.steer(self, command)
            case Cancel():
                turns.interrupt(self, "cancel")
            case AnswerPermission():
                permissions.answer(self, command)
            case AnswerBriefing():
                briefing.answer(self, command.text)
            case Configure():
                settings.configure(self, command)
