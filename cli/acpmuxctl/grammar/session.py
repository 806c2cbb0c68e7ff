"""`acpmuxctl session`."""

from acpmuxctl.grammar.parts import (
    BUDGET,
    CHAT,
    POLICIES,
    Argument,
    Command,
    OneOf,
    count,
    flag,
    seconds,
)

RECORD_KINDS = (
    *("user_message", "agent_message_chunk", "agent_thought_chunk", "plan"),
    *("tool_call", "tool_call_update", "permission_request", "permission_decision"),
    *("turn_started", "turn_result", "background_turn", "cancel", "task_update"),
    *("queued", "dequeued", "queue_order", "queue_removed", "queue_held"),
    *("blocked", "stalled"),
    *("agent_state", "chat_changed", "remark", "usage_update", "session_info_update"),
    *("available_commands_update", "current_mode_update", "config_option_update"),
)
"""The kinds that `--kind` takes. The hub's list is slow to import, so a test compares the two."""

_PROMPT = Argument("prompt_id", metavar="PROMPT_ID", help="as `session queue NAME` lists it")
_REQUEST = Argument(
    "request_id", nargs="?", metavar="REQUEST_ID", help="needed when several are pending"
)

_QUEUE = Command(
    "queue",
    "queue:show",
    "list or change the prompts that wait",
    CHAT,
    commands=(
        Command("list", "queue:show", "list them in the order in which they would run"),
        Command("remove", "queue:remove", "withdraw a prompt", _PROMPT),
        Command(
            "edit",
            "queue:edit",
            "replace a prompt's text",
            _PROMPT,
            Argument("text", metavar="TEXT", help="the new text; - reads it from stdin"),
        ),
        Command(
            "move",
            "queue:move",
            "move a prompt",
            _PROMPT,
            Argument("position", type=count, metavar="POSITION", help="its new place; 1 is next"),
        ),
        Command("send-now", "queue:send_now", "deliver a prompt ahead of its turn", _PROMPT),
        Command(
            "resume",
            "queue:resume",
            "free held and parked prompts",
            Argument("prompt_id", nargs="?", metavar="PROMPT_ID", help="only this one"),
            more="A prompt is held after a cancelled or failed turn or a restore from a backup, "
            "or as part of a loop. It is parked when its turns keep failing. A notice that is "
            "held next_turn needs no freeing: it joins the chat's next turn.",
        ),
    ),
)

SESSION = Command(
    "session",
    None,
    "inspect and manage one chat",
    commands=(
        Command("info", "session:info", "show a chat's settings and state", CHAT),
        Command(
            "tail",
            "records:tail",
            "print the end of the transcript",
            CHAT,
            flag("-f", "--follow", help="go on printing as it grows"),
            Argument(
                "-n",
                "--records",
                type=count,
                default=1000,
                metavar="N",
                help="how many records to go back (default: 1000)",
            ),
            Argument(
                "--kind",
                dest="kinds",
                action="append",
                choices=RECORD_KINDS,
                metavar="K",
                help="print only records of this kind, one a line; may be repeated",
            ),
        ),
        Command("cancel", "session:cancel", "end the running turn", CHAT),
        Command(
            "stop",
            "session:stop",
            "close a chat",
            CHAT,
            flag("--purge", help="also delete its records and queue, and stop its tasks"),
            more="Its agent ends, its tasks run on and its queue is kept.",
        ),
        Command(
            "start",
            "session:start",
            "reopen a closed chat and start its agent",
            CHAT,
            flag(
                "--new-env",
                help="give it your environment and restart its agent, as after a wrong API key",
            ),
        ),
        Command(
            "rename",
            "session:rename",
            "rename a chat",
            CHAT,
            Argument("new_name", metavar="NEW_NAME", help="its new name"),
        ),
        Command(
            "set",
            "session:configure",
            "set a chat's policy, trust, model, mode, turn cap, budget, parent or brief",
            CHAT,
            Argument("--policy", choices=POLICIES, metavar="P", help=", ".join(POLICIES)),
            OneOf(
                flag("--trust", help="let the agent load its folder's hooks, servers and settings"),
                flag("--no-trust", help="take that back; this restarts the agent"),
            ),
            Argument("--model", help="one of the agent's models; '' for its default"),
            Argument("--mode", help="one of the agent's modes; '' for its default"),
            Argument(
                "--turn-cap",
                type=seconds,
                metavar="S",
                help="let no agent message into a turn older than S seconds; 0 turns it off",
            ),
            BUDGET,
            Argument("--parent", metavar="NAME", help="put it under this lead; '' takes it out"),
            Argument(
                "--brief",
                metavar="TEXT",
                help="standing instructions, for the chat and its descendants; '' removes them",
            ),
        ),
        Command(
            "allow",
            "permissions:allow",
            "allow a permission request, or answer a question",
            CHAT,
            _REQUEST,
            OneOf(
                flag(
                    "--always",
                    help="also allow such requests from now on, if the agent offers that; with "
                    "Claude Code, until it sleeps or restarts",
                ),
                Argument("--option", metavar="ID", help="choose this one of the agent's options"),
            ),
            Argument(
                "--answer",
                dest="answers",
                action="append",
                default=[],
                metavar="TEXT",
                help="the answer to a question; one for each, in their order",
            ),
        ),
        Command(
            "deny",
            "permissions:deny",
            "deny a permission request",
            CHAT,
            _REQUEST,
            Argument("--message", metavar="TEXT", help="tell the agent why"),
        ),
        _QUEUE,
        Command("message", "queue:message", "show a prompt's state and full text", CHAT, _PROMPT),
        Command(
            "inbox",
            "queue:inbox",
            "show the waiting agent messages as one digest",
            CHAT,
            flag("--digest", help="put the digest in their place, so that they cost one turn"),
            flag("--dry-run", help="with --digest: print it and change nothing"),
            more="A digest is a single prompt that holds many messages, the most urgent first.",
        ),
        Command("export", "records:export", "print all of a chat's records as JSON lines", CHAT),
    ),
)
