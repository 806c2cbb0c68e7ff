"""What went wrong, whether the hub said so or the client found it."""

from acpmuxctl.wire import Json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from acpmuxd.core.errors import ClientReason, Reason

OUTCOME_UNKNOWN: "ClientReason" = "bridge.outcome_unknown"
"""A bridge lost its hub during a request that is not safe to repeat."""

_REFUSED = -32010  # As the hub has it. To an ACP client, -32000 means "log in".
_STATUS = {"client.usage": 2, "wait.timeout": 3, "session.not_found": 4, "task.not_found": 4}


class Failure(Exception):
    """`message` names the cause and `hint` the remedy. `main` prints both, with no traceback."""

    def __init__(
        self, reason: "Reason | ClientReason", message: str, hint: str = "", code: int = _REFUSED
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.hint = hint
        self.code = code
        self.details: Json = {}
        self.was_shown = False
        """The person has just read the same words as a warning."""

    @classmethod
    def from_error(cls, error: Json) -> "Failure":
        data = error.get("data") or {}
        reason = data.get("reason", "hub.internal_error")
        failure = cls(reason, error["message"], data.get("hint", ""), error.get("code", _REFUSED))
        failure.details = data
        return failure

    @property
    def status(self) -> int:
        return _STATUS.get(self.reason, 1)

    def as_error(self) -> Json:
        data = {**self.details, "reason": self.reason, "hint": self.hint}
        return {"code": self.code, "message": self.message, "data": data}


def usage_error(message: str, hint: str) -> Failure:
    return Failure("client.usage", message, hint)
