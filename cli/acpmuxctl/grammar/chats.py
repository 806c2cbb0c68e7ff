"""The everyday commands for chats."""

from acpmuxctl.grammar.parts import (
    BUDGET,
    CHAT,
    POLICIES,
    WAIT_LIMIT,
    Argument,
    Command,
    OneOf,
    flag,
)

_NAMED = Argument("-n", "--name", help="the chat's name (default: one is made up)")
_NEW_CHAT = (
    Argument(
        "-m",
        "--harness",
        metavar="HARNESS[/MODEL]",
        help="the agent program: claude, codex, gemini, opencode, demo or one from your config "
        "(default: default_harness)",
    ),
    Argument("--cwd", metavar="DIR", help="the agent's folder (default: the current one)"),
    Argument(
        "--policy",
        choices=POLICIES,
        metavar="P",
        help=f"what the agent may do unasked: {', '.join(POLICIES)}",
    ),
    flag("--trust", help="let the agent load this folder's own hooks, MCP servers and settings"),
    BUDGET,
    Argument("--parent", metavar="NAME", help="put it under this lead, which gets its results"),
    Argument(
        "--brief", metavar="TEXT", help="standing instructions, for the chat and its descendants"
    ),
)
_ATTACH = Argument(
    "--attach",
    action="append",
    default=[],
    metavar="FILE",
    help="add a text file, image, PDF or other file; - is stdin; may be repeated",
)

_SEND = Command(
    "send",
    "send:send",
    "send a prompt and print the reply",
    CHAT,
    Argument("text", metavar="TEXT", help="the prompt; - reads it from stdin"),
    flag("--no-wait", help="print the prompt's id as soon as the prompt is on disk"),
    OneOf(
        flag("--steer", help="put it into the running turn, if the agent can take it"),
        flag("--no-steer", help="queue it even if its class is block"),
    ),
    Argument(
        "--from",
        dest="sender",
        metavar="WHO",
        help="send it as an agent message from WHO; your own prompts go ahead of those",
    ),
    Argument(
        "--class",
        dest="message_class",
        choices=("block", "question", "result", "fyi"),
        help="how urgent an agent message is (default: result); block implies --steer",
    ),
    Argument("--supersede", metavar="KEY", help="replace your waiting prompt with this key"),
    Argument("--prompt-id", metavar="ID", help="run at most once, however often ID is sent"),
    _ATTACH,
    WAIT_LIMIT,
    more="It waits behind a running turn, an outage or a pause, and lives on if you interrupt "
    "this command. Exit status 1 means that it will not run later, and 3 that it still may.",
)

CHAT_COMMANDS = (
    Command(
        "new",
        "create:new",
        "make a chat and print its name",
        *_NEW_CHAT,
        _NAMED,
        _ATTACH,
        Argument(
            "prompt", nargs="?", metavar="PROMPT", help="a first prompt; - reads it from stdin"
        ),
        more="The agent gets your folder and environment. This does not wait for a reply.",
    ),
    Command(
        "ensure",
        "create:ensure",
        "make a chat unless one has this name",
        Argument("name", metavar="NAME", help="the chat's name"),
        *_NEW_CHAT,
        more="A chat that exists is reopened if it was closed. It takes --budget and --brief, "
        "and keeps its other settings, its parent too.",
    ),
    Command(
        "run",
        "create:run",
        "run one turn in a fresh chat and print the reply",
        *_NEW_CHAT,
        _NAMED,
        _ATTACH,
        flag(
            "--settled",
            help="go on until its tasks and children are done, and print its later replies too",
        ),
        WAIT_LIMIT,
        Argument("prompt", metavar="PROMPT", help="the prompt; - reads it from stdin"),
        more="The chat is closed afterwards, also on a time-out, SIGINT, SIGTERM or SIGHUP. "
        "Tasks and children that still run go on, and stderr names them. A later chat may take "
        "its name.",
    ),
    _SEND,
    Command(
        "ls",
        "chats:ls",
        "list chats",
        more="After the state, * marks an unread reply and ! a chat that needs you. The last "
        "column says why a chat is blocked or stalled.",
        reach="many",
    ),
    Command(
        "last",
        "chats:last",
        "print a chat's last reply",
        CHAT,
        more="It skips quiet turns, such as a one-line answer to a task's success. If the "
        "last turn failed, or the agent cannot start, it prints the error and exits 1.",
    ),
    Command(
        "wait",
        "wait:wait",
        "wait until a chat is idle, closed or needs you",
        Argument("names", nargs="+", metavar="NAME", help="the chats to wait for"),
        flag("--all", help="wait for all of them, not for the first"),
        flag(
            "--settled",
            help="wait until the chat and all its descendants are at rest: no turn, waiting "
            "message, open question or task that will notify them",
        ),
        WAIT_LIMIT,
        more="It waits through a rate limit or a server's outage. It returns for a chat that a "
        "loop, a budget, a pause or a login blocks, and --settled waits through those too. With "
        "several hosts, it waits for each name on every host that has it.",
        reach="many",
    ),
    Command("pending", "chats:pending", "list what needs you, and what to do", reach="many"),
    Command(
        "attach",
        "ui.attach:run",
        "open the terminal UI",
        Argument("name", nargs="?", metavar="NAME", help="the chat to show first"),
    ),
)
