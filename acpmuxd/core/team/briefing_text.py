"""The words of a briefing, made from stored facts alone."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from acpmuxd.common.text import count, one_line
from acpmuxd.core.chat import Chat
from acpmuxd.core.limits.host import Budget, Limits
from acpmuxd.core.queue.prompts import Prompt

MAX_LISTED = 40
"""As many as a family has open chats by default."""
MAX_BUDGETS = 3
FOLDER_CHARACTERS = 160
EXCERPT_CHARACTERS = 100

_GUIDE = """\
Use the acpmux MCP tools:
- `bg_start` runs a long command. It outlives your turn, and its end comes as a prompt.
- `new` starts a child chat, and `send` gives it more work. Its closing message or its failure \
comes as a prompt. `ls` lists your family; `cancel` ends a child's turn, and `stop` closes it.
- `send` with class `question` asks a chat. The answer comes in a later prompt.
Never sleep or poll for these: end your turn, and you are woken.
A prompt that begins "[message from NAME" is not the person's. Answer a question in your closing \
message, the last of your turn: it reaches the asker by itself.
Your built-in subagent and messaging tools reach no chat."""

_TO_PARENT = (
    "Once you have done what your parent asked, your closing message reaches it by itself: put "
    "the whole result there, and do not `send` it too."
)


class Child(NamedTuple):
    name: str
    status: str
    blocked_by: str | None
    problem: str | None


class OpenTask(NamedTuple):
    id: str
    state: str
    label: str


class Facts(NamedTuple):
    """What a briefing needs from the database."""

    brief: str | None = None
    open_in_family: int = 1
    children: Sequence[Child] = ()
    """The open ones."""
    tasks: Sequence[OpenTask] = ()


def describe_place(
    chat: Chat, parent: str | None, budgets: list[Budget], limits: Limits, open_in_family: int
) -> str:
    """Returns who and where the agent is, its limits, and how it works with other chats."""
    under = f"Your parent is the chat {parent}." if parent else "You have no parent chat."
    folder = chat.cwd if len(chat.cwd) <= FOLDER_CHARACTERS else f"…{chat.cwd[-FOLDER_CHARACTERS:]}"
    lines = [
        f"You are the acpmux chat {chat.name}. {under}",
        f"Folder: {folder if folder.isprintable() else repr(folder)}",
        f"Permission policy: {chat.effective_policy}. {_describe_budgets(budgets)}",
        _describe_room(limits.max_depth - chat.depth, limits.max_family_chats - open_in_family),
        _GUIDE,
    ]
    return "\n".join([*lines, _TO_PARENT] if parent else lines)


def _describe_budgets(budgets: list[Budget]) -> str:
    tightest = sorted(budgets, key=lambda budget: -budget.used / budget.limit.number)
    listed = [
        f"{each.limit}{' a day' if each.day else ''} ({each.used / each.limit.number:.0%} used)"
        for each in tightest[:MAX_BUDGETS]
    ]
    return f"Budgets, shared with your children: {', '.join(listed)}." if listed else "No budget."


def _describe_room(generations: int, chats: int) -> str:
    if generations <= 0:
        return "You may start no child chats."
    return (
        f"Your family may open {count(max(chats, 0), 'more chat')}, "
        f"at most {count(generations, 'generation')} below you."
    )


def describe_brief(brief: str | None) -> str:
    if brief is None:
        return "The person has withdrawn their standing instructions."
    return (
        "The person's standing instructions follow. They replace any earlier ones, and your "
        f"children get them too.\n{brief}"
    )


def describe_open_work(chat: Chat, facts: Facts, owed: list[Prompt]) -> str:
    """Returns what the agent may have forgotten. `owed` are the questions that it must answer."""
    lists = [
        _list("Your open children", map(_describe_child, facts.children), "ls"),
        _list(
            "Your unfinished tasks",
            (f"{task.id} ({task.state}): {_excerpt(task.label)}" for task in facts.tasks),
            "bg_list",
        ),
        _list(
            "Your questions that await an answer",
            (f"to {each.to_name}: {_excerpt(each.excerpt)}" for each in chat.questions.values()),
        ),
        _list(
            "Questions that you have yet to answer (`message_read` has each whole)",
            (f"from {p.sender.name}, promptId {p.id}: {_excerpt(p.text)}" for p in owed),
        ),
    ]
    return "\n".join(filter(None, lists)) or "You have no open children, tasks or questions."


def _describe_child(child: Child) -> str:
    state = f"{child.status}: {child.blocked_by}" if child.blocked_by else child.status
    return f"{child.name} ({state})" + (f" failed: {_excerpt(child.problem)}" * bool(child.problem))


def _excerpt(text: str | None) -> str:
    return one_line(text or "", EXCERPT_CHARACTERS)


def _list(title: str, items: Iterable[str], tool: str = "") -> str:
    rows = list(items)
    if (more := len(rows) - MAX_LISTED) > 0:
        rows[MAX_LISTED:] = [f"and {more} more" + (f"; `{tool}` lists them" if tool else "")]
    return "\n- ".join([f"{title}:", *rows]) if rows else ""
