"""Tells a missing login and a rate limit from other errors, since each is retried its own way."""

import re

from acpmuxd.core.agent.events import Failure, FailureKind

MAX_MESSAGE_CHARACTERS = 2000

# A number counts only where it is plainly a status: "401 tokens too many" is no login demand.
_STATUS = re.compile(r"\b(?:status|code|error|http)\W{1,4}([45]\d\d)\b", re.IGNORECASE)
_LOGIN = re.compile(
    r"authentication[ _](?:required|failed|error)|unauthori[sz]ed|not logged in|/login\b"
    r"|(?:invalid|incorrect|missing)[ _](?:x-)?api[ _-]key|api key (?:is )?(?:missing|not valid)",
    re.IGNORECASE,
)
_RATE_LIMIT = re.compile(
    r"(?:rate|usage)[ _-]?limit|too many requests|overloaded|quota|resource[ _]exhausted",
    re.IGNORECASE,
)
_BY_STATUS: dict[str, FailureKind] = {"401": "login", "429": "rate_limit", "529": "rate_limit"}


def classify(message: str, status: object = None, detail: str = "") -> Failure:
    """Returns an agent's error as a `Failure` of the right kind.

    `status` is an HTTP status, if the agent gave one. `detail` is searched too, but never shown.
    """
    message = message.strip()[:MAX_MESSAGE_CHARACTERS] or "the agent gave no reason"
    evidence = f"{message}\n{detail[:MAX_MESSAGE_CHARACTERS]}"
    for code in (str(status), *_STATUS.findall(evidence)):
        if code in _BY_STATUS:
            return Failure(_BY_STATUS[code], message)
    if _LOGIN.search(evidence):
        return Failure("login", message)
    return Failure("rate_limit" if _RATE_LIMIT.search(evidence) else "error", message)
