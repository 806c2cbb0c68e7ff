"""Routes an ACP agent's frames and the hub's commands."""

from acpmuxd.agents.acp import handshake, permissions, settings, turns, updates
from acpmuxd.agents.acp.connection import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    AcpConnection,
    scan_undecodable,
)
from acpmuxd.common.json_access import object_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import (
    AnswerPermission,
    Cancel,
    Command,
    Configure,
    SendPrompt,
    SendSteer,
)
from acpmuxd.core.agent.events import Update

_ON_RESPONSE = {
    "initialize": handshake.on_initialized,
    "hooks": handshake.on_probed,  # The answer to `Quirks.launch_probe`.
    "list": handshake.on_sessions_listed,
    "restore": handshake.on_restored,
    "new": handshake.on_created,
    "model": settings.on_model_set,
    "mode": settings.on_mode_set,
    "prompt": turns.on_prompt_answered,
    "steer": turns.on_steer_answered,
}
"""The handler of each answer, by its request's `purpose`. Purposes are on disk: rename none."""


class AcpTranslator(AcpConnection):
    def begin(self) -> None:
        handshake.initialize(self)

    def read(self, frame: Json) -> None:
        state = self.state
        try:  # Nearly every frame is a plain text chunk, so those skip the general checks.
            params = frame["params"]
            update = params["update"]
            content = update["content"]
            if (
                update["sessionUpdate"] == "agent_message_chunk"
                and content["type"] == "text"
                and type(content["text"]) is str
                and frame["method"] == "session/update"
                and params["sessionId"] == state.session_id
                and state.ready
                and "_meta" not in update
                and (
                    type(update["messageId"]) is str
                    if "messageId" in update
                    else not self.quirks.sends_status_as_chunks
                )
            ):
                self.events.append(Update("agent_message_chunk", update))
                return
        except (KeyError, TypeError):
            pass
        self._route(frame)

    def _route(self, frame: Json) -> None:
        method, params = frame.get("method"), object_at(frame, "params")
        request_id = frame.get("id")
        if method is None:
            is_response = "result" in frame or "error" in frame
            if is_response and (call := self.state.calls.pop(str(request_id), None)):
                _ON_RESPONSE[call["purpose"]](self, call, frame)
        elif method == "session/update":
            updates.on_update(self, params)
        elif method == "$/cancel_request":
            permissions.on_request_cancelled(self, params)
        elif type(request_id) not in (int, str):
            return
        elif method == "session/request_permission":
            permissions.on_request(self, request_id, params)
        else:
            error = {"code": METHOD_NOT_FOUND, "message": f"Method not found: {method!s:.100}"}
            self.send(id=request_id, error=error)

    def refuse_unreadable(self, head: bytes, tail: bytes) -> None:
        frame_id, members = scan_undecodable(head, tail)
        if frame_id is None:
            return
        if members & {"result", "error"}:
            error = {"code": INTERNAL_ERROR, "message": "its answer is too large or malformed"}
            self._route({"id": frame_id, "error": error})
        elif members & {"method", "params"}:
            error = {"code": INVALID_PARAMS, "message": "the request is too large or malformed"}
            self.send(id=frame_id, error=error)

    def run_command(self, command: Command) -> None:
        match command:
            case SendPrompt():
                turns.prompt(self, command)
            case SendSteer():
                turns.steer(self, command)
            case Cancel():
                turns.cancel(self)
            case AnswerPermission():
                permissions.answer(self, command.key, command.option_id)
            case Configure():
                settings.configure(self, command)
