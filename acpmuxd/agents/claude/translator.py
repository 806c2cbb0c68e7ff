"""Routes Claude Code's frames and the hub's commands."""

from collections.abc import Callable

from acpmuxd.agents.claude import handshake, messages, own_work, settings, turns, unreadable
from acpmuxd.agents.claude.access import hooks, permissions
from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.common.json_access import object_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import (
    AnswerPermission,
    Cancel,
    Command,
    Configure,
    SendPrompt,
    SendSteer,
)
from acpmuxd.core.agent.events import Remark

Handler = Callable[[ClaudeConnection, Json], None]


def _on_report(claude: ClaudeConnection, call: Json, response: Json) -> None:
    settings.on_mode_seen(claude, text_at(response, "response", "current_permission_mode"))
    own_work.on_report(claude, call, response)


_ON_RESPONSE = {
    "initialize": handshake.on_initialized,
    "pin": handshake.on_settings_pinned,
    "hooks": handshake.on_hooks_listed,
    "first_mode": handshake.on_first_mode_set,
    "servers": handshake.on_servers_set,
    "model": settings.on_model_set,
    "mode": settings.on_mode_set,
    "interrupt": turns.on_interrupted,
    "report": _on_report,
}


def _on_control_response(claude: ClaudeConnection, frame: Json) -> None:
    response = object_at(frame, "response")
    if call := claude.state.calls.pop(text_at(response, "request_id"), None):
        _ON_RESPONSE[call["purpose"]](claude, call, response)


def _on_control_request(claude: ClaudeConnection, frame: Json) -> None:
    request_id, request = text_at(frame, "request_id"), object_at(frame, "request")
    subtype = text_at(request, "subtype")
    if subtype == "can_use_tool":
        permissions.on_request(claude, request_id, request)
    elif subtype == "hook_callback":
        hooks.on_hook(claude, request_id, request)
    else:
        claude.refuse(request_id, f"Method not found: {subtype:.100}")


def _on_result(claude: ClaudeConnection, frame: Json) -> None:
    if not claude.state.ready and claude.state.run == "none" and frame.get("is_error"):
        handshake.on_failed_start(claude, frame)
    else:
        messages.before_result(claude, frame)
        turns.on_result(claude, frame)


def _remark(claude: ClaudeConnection, frame: Json) -> None:
    if text := text_at(frame, "content"):
        claude.events.append(Remark(text[:2000]))


_ON_SYSTEM: dict[str, Handler] = {
    "init": turns.on_init,
    "hook_started": own_work.on_hook_started,
    "hook_response": own_work.on_hook_ended,
    "api_retry": turns.on_api_retry,
    "task_notification": turns.on_task_notification,
    "background_tasks_changed": own_work.on_tasks_changed,
    "model_fallback": _remark,
    "informational": _remark,
    "compact_boundary": lambda claude, _: messages.on_context_changed(claude, "compacted"),
}


def _on_system(claude: ClaudeConnection, frame: Json) -> None:
    if not frame.get("parent_tool_use_id"):
        settings.on_mode_seen(claude, text_at(frame, "permissionMode"))
    if handler := _ON_SYSTEM.get(text_at(frame, "subtype")):
        handler(claude, frame)


_ON_FRAME: dict[str, Handler] = {
    "stream_event": messages.on_stream_event,
    "assistant": messages.on_assistant,
    "user": messages.on_user,
    "system": _on_system,
    "command_lifecycle": turns.on_lifecycle,
    "conversation_reset": lambda claude, _: messages.on_context_changed(claude, "cleared"),
    "result": _on_result,
    "control_request": _on_control_request,
    "control_response": _on_control_response,
    "control_cancel_request": permissions.on_request_cancelled,
}


class ClaudeTranslator(ClaudeConnection):
    def begin(self) -> None:
        handshake.initialize(self)

    def read(self, frame: Json) -> None:
        if handler := _ON_FRAME.get(text_at(frame, "type")):
            handler(self, frame)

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
            case Configure():
                settings.configure(self, command)
