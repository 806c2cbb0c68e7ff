"""`acpmuxctl bg`."""

from argparse import SUPPRESS

from acpmuxctl.grammar.parts import Argument, Command, OneOf, count, flag, seconds, size

_TASK = Argument("id", metavar="ID", help="a task's id, or its first 4 or more characters")
_EXIT_STATUS = "the task's code, 128+N for a signal, 124 for a time-out, else 125"

BG = Command(
    "bg",
    None,
    "run shell commands as background tasks",
    commands=(
        Command(
            "start",
            "bg:start",
            "start a task and print its id",
            Argument(
                "-s",
                "--session",
                metavar="NAME",
                help="the chat to tell when it ends (default: the caller's own, or none)",
            ),
            Argument("-d", "--description", help="a few words to list it by"),
            OneOf(
                flag("--no-notify", help="do not tell the chat"),
                flag("--notify-failure", help="tell the chat only if it fails"),
            ),
            Argument("--cwd", metavar="DIR", help="its folder (default: the current one)"),
            flag("--wait", help=f"wait for its end, and exit with {_EXIT_STATUS}"),
            Argument(
                "--pool",
                metavar="NAME",
                help="queue it until this pool has room; see [pools] in the config",
            ),
            Argument(
                "--timeout", type=seconds, metavar="S", help="kill it S seconds after its start"
            ),
            Argument("--memory-max", type=size, metavar="SIZE", help="kill it above SIZE, e.g. 2G"),
            Argument("--grant", help=SUPPRESS),
            Argument(
                "command",
                nargs="+",
                metavar="COMMAND",
                help="after --: one word is a shell line; several are a program and its arguments",
            ),
            more="It gets your folder and environment, and outlives your login and the hub.",
        ),
        Command(
            "list",
            "bg:show",
            "list running and queued tasks, and the 50 newest ended",
            Argument("-s", "--session", metavar="NAME", help="only this chat's"),
            flag("--all", help="list every ended task"),
            Argument(
                "--state",
                choices=("queued", "running", "exited", "killed", "stopped", "lost"),
                help="only those in this state",
            ),
            reach="many",
        ),
        Command(
            "output",
            "bg:output",
            "print a task's output",
            _TASK,
            flag("-f", "--follow", help="go on printing until the task ends"),
            Argument("--from-byte", type=count, default=0, metavar="N", help="skip N bytes"),
            more="A terminal gets it without control codes; a pipe gets the bytes as they are.",
        ),
        Command(
            "wait",
            "bg:wait",
            "wait for a task's end",
            _TASK,
            more=f"The exit status is {_EXIT_STATUS}.",
        ),
        Command(
            "stop",
            "bg:stop",
            "end a task: SIGTERM, then SIGKILL after 5 s",
            _TASK,
            more="A task that is still queued never runs.",
        ),
    ),
)
