"""Every command and option. The help, the man page and the completions all come from here."""

from acpmuxctl.grammar.bg import BG
from acpmuxctl.grammar.chats import CHAT_COMMANDS
from acpmuxctl.grammar.limits import LIMIT_COMMANDS
from acpmuxctl.grammar.parts import Argument, Command, hosts
from acpmuxctl.grammar.session import SESSION
from acpmuxd import __version__

_DAEMON = Command(
    "daemon",
    None,
    "look at, stop or reload the hub",
    commands=(
        Command(
            "status",
            "commands.hub.daemon:status",
            "show the hub's version, its load, and its launcher (how it starts processes)",
            more="The exit status is 1 if nothing listens.",
            reach="many",
        ),
        Command(
            "stop",
            "commands.hub.daemon:stop",
            "stop the hub and its socket unit",
            more="Agents and tasks run on, and the next command starts the hub again.",
        ),
        Command("reload", "commands.hub.daemon:reload", "read the config file again"),
        Command(
            "schema", "commands.hub.daemon:schema", "print the JSON schema of the hub's protocol"
        ),
    ),
)

_ACP = Command(
    "acp",
    "bridges.acp:run",
    "serve the hub as an ACP agent on stdin and stdout",
    Argument(
        "--origin",
        choices=("peer", "web", "localApp"),
        help="narrow the client's rights: a peer may list chats and send agent messages; "
        "web and localApp may read, prompt and cancel",
    ),
    Argument("--peer-name", metavar="NAME", help="the sender of a peer's messages"),
    more="For editors and other ACP clients, ssh forced commands and relays.",
)

ACPMUXCTL = Command(
    "acpmuxctl",
    None,
    "run coding agents in named chats, and shell commands as background tasks",
    Argument("--version", action="version", version=f"acpmuxctl {__version__}"),
    Argument(
        "-H",
        "--host",
        dest="hosts",
        type=hosts,
        action="extend",
        default=[],
        metavar="HOST[,HOST...]",
        help="use the hub of another host, over ssh; ls, bg list, pending and daemon status "
        "take several",
    ),
    more="Both belong to the hub, a daemon that starts when it is needed, and both outlive your "
    "login.",
    commands=(
        *CHAT_COMMANDS,
        *LIMIT_COMMANDS,
        SESSION,
        BG,
        _DAEMON,
        Command(
            "backup",
            "commands.hub.daemon:backup",
            "copy all chats, queues and tasks to a file",
            Argument("file", metavar="FILE", help="the copy; with -H, a file on that host"),
            more="The hub goes on meanwhile. The copy holds secrets, so only you can read it. "
            "It replaces an earlier backup of the same hub, and no other file.",
        ),
        Command(
            "install",
            "commands.hub.install:install",
            "install and enable the systemd user units",
            reach="local",
        ),
        Command(
            "uninstall",
            "commands.hub.install:uninstall",
            "remove the units; keep the state",
            reach="local",
        ),
        Command(
            "doctor",
            "commands.hub.doctor:run",
            "check this host, and say how to fix it",
            reach="local",
        ),
        Command(
            "demo",
            "commands.hub.demo:run",
            "see the hub at work, in a scratch folder",
            reach="local",
        ),
        _ACP,
        Command(
            "mcp",
            "bridges.mcp:run",
            "serve the hub's tools over MCP on stdin and stdout",
            more="Every chat's agent gets this server by itself.",
            reach="local",
        ),
        Command(
            "gate",
            "gate:run",
            "ask the chat's policy about the command in a hook's input on stdin",
            more="Codex runs this by itself. The exit status is 0 if the command may run.",
            reach="local",
        ),
    ),
)
