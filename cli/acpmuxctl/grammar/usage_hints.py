"""Hints for a wrong command line, such as the command or value that was probably meant."""

from argparse import Namespace
from collections.abc import Iterable
from difflib import get_close_matches

from acpmuxctl.grammar.parts import Command

# Enough for one slip of the fingers. Any less takes `failed` for `killed`.
_MIN_SIMILARITY = 0.75
_SYNONYMS = {"list": "ls", "ls": "list", "tail": "output", "logs": "output", "kill": "stop"}
_NOT_NEEDED = {
    ("daemon", "start"): "any command that needs the hub starts it, such as `acpmuxctl ls`",
    ("daemon", "restart"): "run `acpmuxctl daemon stop`, and the next command starts a new hub",
}
_TAKE_A_PROMPT = ("send:send", "create:new", "create:run", "queue:edit")


def for_value(word: str, choices: Iterable[str]) -> str:
    near = get_close_matches(word, known := list(choices), 1, _MIN_SIMILARITY)
    return f"did you mean {near[0]}?" if near else f"use {', '.join(known)}"


def for_command(word: str, parent: Command) -> str:
    names = [child.name for child in parent.commands]
    if advice := _NOT_NEEDED.get((parent.name, word)):
        return advice
    if _SYNONYMS.get(word) in names:
        return f"did you mean {_SYNONYMS[word]}?"
    deeper = [
        f"`{group.name} {word}`"
        for group in parent.commands
        if any(child.name == word for child in group.commands)
    ]
    return f"did you mean {' or '.join(deeper)}?" if deeper else for_value(word, names)


def for_leftovers(leftovers: list[str], args: Namespace, argv: list[str]) -> str:
    see_help = f"See `{args.prog} --help`."
    if args.handler == "bg:start" and "--" not in argv:
        return f"Put `--` before the task's command. {see_help}"
    if args.handler in _TAKE_A_PROMPT and not leftovers[0].startswith("-"):
        return f"Quote the prompt, so that it is one argument. {see_help}"
    return see_help
