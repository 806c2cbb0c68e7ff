"""The classes that the grammar is written in, and the parsers of its arguments' values."""

import re
import time
from argparse import ArgumentTypeError

from acpmuxctl.wire import Json

POLICIES = ("deny-all", "ask", "approve-reads", "approve-edits", "approve-all")
_TIME_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


class Argument:
    """The arguments of one call of argparse's `add_argument`."""

    def __init__(self, *names: str, **options: object) -> None:
        self.names = names
        self.options: Json = options


class OneOf:
    def __init__(self, *arguments: Argument) -> None:
        self.arguments = arguments


class Command:
    """A command, or a group of them.

    `handler` is `module:function`, where a module with no dot is under `commands`. `reach` is how
    many hosts -H may name: `local` for none, `one` or `many`.
    """

    def __init__(
        self,
        name: str,
        handler: str | None,
        summary: str,
        *arguments: Argument | OneOf,
        more: str = "",
        reach: str = "one",
        commands: tuple["Command", ...] = (),
    ) -> None:
        self.name = name
        self.handler = handler
        self.summary = summary
        self.more = more
        self.arguments = arguments
        self.reach = reach
        self.commands = commands

    @property
    def description(self) -> str:
        return f"{self.summary[0].upper()}{self.summary[1:]}. {self.more}".strip()


def flag(*names: str, help: str) -> Argument:
    return Argument(*names, action="store_true", help=help)


def _quantity(text: str, units: dict[str, int], expected: str) -> float:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d*)?|\.\d+)([a-z]?)", text.lower())
    if not match or match[2] not in units:
        raise ArgumentTypeError(f"{text!r} is not {expected}")
    return float(match[1]) * units[match[2]]


def seconds(text: str) -> float:
    return _quantity(text, _TIME_UNITS, "a time such as 90, 0.5, 10m or 2h")


def past_time(text: str) -> int:
    """Returns a past time in Unix milliseconds. One with no zone is local."""
    now = time.time()
    try:
        then = _parse_time(text.strip().upper(), now)
    except (ValueError, OverflowError):
        forms = "90m, 8h, 2d, today, yesterday, 22:00, 2026-05-17 or 2026-05-17T22:00"
        raise ArgumentTypeError(f"{text!r} is not a time such as {forms}") from None
    if then > now:
        raise ArgumentTypeError(f"{text!r} is in the future")
    return max(0, int(then * 1000))


def _parse_time(text: str, now: float) -> float:
    from datetime import datetime, timedelta  # Only `--since` pays for the import.

    if re.fullmatch(r"[\d.]{1,15}[SMHD]", text):
        return now - float(text[:-1]) * _TIME_UNITS[text[-1].lower()]
    if re.match(r"\d{4}-\d\d-\d\d($|[T ])", text):
        return datetime.fromisoformat(text).timestamp()
    midnight = datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0, microsecond=0)
    if text in ("TODAY", "YESTERDAY"):
        return (midnight - timedelta(days=text == "YESTERDAY")).timestamp()
    if not (clock := re.fullmatch(r"(\d\d?):(\d\d)(?::(\d\d))?", text)):
        raise ValueError(text)
    today = midnight.replace(hour=int(clock[1]), minute=int(clock[2]), second=int(clock[3] or 0))
    return (today - timedelta(days=today.timestamp() > now)).timestamp()


def size(text: str) -> int:
    units = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
    return int(_quantity(text, units, "a size such as 512M or 2G"))


def count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def hosts(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        # ssh puts the name into a ProxyCommand's shell line, so more than a leading dash matters.
        if not re.fullmatch(r"[\w\[:][\w.@:%+/\[\]-]*", name) or "@-" in name:
            raise ArgumentTypeError(f"{name!r} is not a host, such as build1 or me@build1")
    return list(dict.fromkeys(names))


CHAT = Argument(
    "name", metavar="NAME", help="a chat's name, or the first 4 or more characters of its id"
)
BUDGET = Argument(
    "--budget",
    metavar="AMOUNT",
    help="what the chat and its descendants may spend in all: 20usd, 5Mtok, 200turns, or none",
)
WAIT_LIMIT = Argument(
    "--timeout", type=seconds, metavar="S", help="stop waiting after S seconds, with exit status 3"
)
