"""Tells a missing login, a rate limit, a failing API and an unknown model from other errors."""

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
_UNAVAILABLE = re.compile(
    r"\bE(?:CONNREFUSED|CONNRESET|NOTFOUND|TIMEDOUT|AI_AGAIN|HOSTUNREACH|NETUNREACH)\b"
    r"|(?:unable to|cannot) connect to (?:the )?api|connection (?:error|failed|refused)"
    r"|fetch failed|error sending request|stream disconnected before completion"
    r"|service unavailable|bad gateway|gateway time-?out"
    r"|experiencing high demand|model is at capacity",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    r"model_?not_?found|issue with the selected model"
    r"|\bmodels?[ /]\S+ (?:does not exist|is not found)"
    r"|\bThe '\S+' model is not supported",
    re.IGNORECASE,
)
_BY_STATUS: dict[str, FailureKind] = {"401": "login", "429": "rate_limit", "529": "rate_limit"}


def classify(message: str, status: object = None, detail: str = "") -> Failure:
    """Returns an agent's error as a `Failure` of the right kind.

    `status` is an HTTP status, if the agent gave one. `detail` is searched too, but never shown.
    """
    message = message.strip()[:MAX_MESSAGE_CHARACTERS] or "the agent gave no reason"
    evidence = f"{message}\n{detail[:MAX_MESSAGE_CHARACTERS]}"
    if _UNKNOWN_MODEL.search(evidence):  # Before the status, since a gateway may give it as a 503.
        return Failure("startup", message)
    codes = [str(status), *_STATUS.findall(evidence)]
    for code in codes:
        if code in _BY_STATUS:
            return Failure(_BY_STATUS[code], message)
    if _LOGIN.search(evidence):
        return Failure("login", message)
    if _RATE_LIMIT.search(evidence):
        return Failure("rate_limit", message)
    # The first status decides, since the text of a 400 may quote anything.
    first = next((code for code in codes if re.fullmatch(r"[45]\d\d", code)), "")
    is_unavailable = first.startswith("5") if first else _UNAVAILABLE.search(evidence)
    return Failure("unavailable" if is_unavailable else "error", message)
