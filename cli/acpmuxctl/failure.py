"""What went wrong, whether the hub said so or the client found it."""

from acpmuxctl.wire import Json

OUTCOME_UNKNOWN = "bridge.outcome_unknown"
"""A bridge lost its hub during a request that is not safe to repeat."""

_STATUS = {"client.usage": 2, "wait.timeout": 3, "session.not_found": 4, "task.not_found": 4}


class Failure(Exception):
    """`message` names the cause and `hint` the remedy. `main` prints both, with no traceback."""

    def __init__(self, reason: str, message: str, hint: str = "", code: int = -32000) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.hint = hint
        self.code = code
        self.details: Json = {}

    @classmethod
    def from_error(cls, error: Json) -> "Failure":
        data = error.get("data") or {}
        reason = data.get("reason", "hub.internal_error")
        failure = cls(reason, error["message"], data.get("hint", ""), error.get("code", -32000))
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
