"""The commands that measure and stop a swarm's work."""

from acpmuxctl.grammar.parts import Argument, Command, flag, past_time

_TREES = Argument(
    "names",
    nargs="*",
    metavar="NAME",
    help="these chats and all their descendants (default: the whole host)",
)

LIMIT_COMMANDS = (
    Command(
        "usage",
        "limits:usage",
        "show tokens, cost and turns, and what is left of each budget",
        Argument("name", nargs="?", metavar="NAME", help="only this chat and its descendants"),
        Argument(
            "--since",
            type=past_time,
            metavar="TIME",
            help="count from then: 90m, 8h, 2d, today, yesterday, 22:00, 2026-05-17 or "
            "2026-05-17T22:00",
        ),
        Argument(
            "--by",
            choices=("chat", "day", "model"),
            default="chat",
            help="what a row stands for (default: chat)",
        ),
        more="The figures are the agents' own. One that an agent does not give is shown as -.",
    ),
    Command(
        "pause",
        "limits:pause",
        "let no turn, child chat or task start",
        _TREES,
        flag("--now", help="also cancel the running turns; they continue at resume"),
        more="Running turns finish, running tasks go on, and prompts queue.",
    ),
    Command(
        "resume",
        "limits:resume",
        "end a pause, free loops and held messages, and probe an outage",
        _TREES,
        more="It does not lift a spent budget; `session set --budget` does.",
    ),
)
