"""The one error type of the client, for the hub's refusals and for its own."""

from acpmuxctl.remedies import for_host
from acpmuxctl.wire import Json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from acpmuxd.common.errors import ClientReason, Reason

OUTCOME_UNKNOWN: "ClientReason" = "bridge.outcome_unknown"
"""The connection was lost during a request that is not to be repeated."""
HUB_NOT_RUNNING: "ClientReason" = "hub.not_running"

_REFUSED = -32010  # As the hub has it. To an ACP client, -32000 means "log in".
GAVE_UP = 3
"""The exit status of a command that stopped waiting for something that may go on."""
_STATUS = {
    "client.usage": 2,
    "wait.timeout": GAVE_UP,
    OUTCOME_UNKNOWN: GAVE_UP,
    "session.not_found": 4,
    "task.not_found": 4,
}


class Failure(Exception):
    """A cause (`message`) and its remedy (`hint`), which `main` prints with no traceback."""

    def __init__(
        self, reason: "Reason | ClientReason", message: str, hint: str = "", code: int = _REFUSED
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.hint = hint
        self.code = code
        self.details: Json = {}
        self.status = _STATUS.get(reason, 1)
        self.was_shown = False
        """True if the same words were just printed as a warning, and need no second printing."""

    @classmethod
    def from_error(cls, error: Json, host: str | None = None) -> "Failure":
        data = error.get("data") or {}
        reason = data.get("reason", "hub.internal_error")
        message, hint = for_host(error["message"], host), for_host(data.get("hint", ""), host)
        failure = cls(reason, message, hint, error.get("code", _REFUSED))
        failure.details = data
        return failure

    def add_hint(self, line: str) -> None:
        self.hint = f"{self.hint}\n  {line}" if self.hint else line

    def as_error(self) -> Json:
        data = {**self.details, "reason": self.reason, "hint": self.hint}
        return {"code": self.code, "message": self.message, "data": data}

    def as_reply(self, request_id: object) -> Json:
        return {"jsonrpc": "2.0", "id": request_id, "error": self.as_error()}


def usage_error(message: str, hint: str) -> Failure:
    return Failure("client.usage", message, hint)
