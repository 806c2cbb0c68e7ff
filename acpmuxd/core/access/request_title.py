"""The one line by which the person decides on a permission request."""

import re
import shlex

import orjson

from acpmuxd.common.types import Json
from acpmuxd.core.access.redact import REMOVED

HEAD_CHARACTERS = 1500
TAIL_CHARACTERS = 400

_FOLDER_ARGUMENTS = ("cwd", "workdir", "dir_path", "directory")
_SET_BY_EVERY_SHELL = ("_", "PWD", "OLDPWD", "SHLVL")
_NAMES_A_SECRET = re.compile(r"(^|_)(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)$", re.I)


def shown_variables(changed: dict[str, str]) -> dict[str, str]:
    """Returns the variables that an agent adds to a task, without the values of secrets."""
    return {
        name: REMOVED
        if _NAMES_A_SECRET.search(name)
        else value.encode(errors="backslashreplace").decode()
        for name, value in changed.items()
        if name not in _SET_BY_EVERY_SHELL
    }


def title_of(call: Json, questions: list[Json], folder: str) -> str:
    """Returns a request's title. For a shell call that is the command, not the model's words."""
    match call:
        case _ if questions:
            title = questions[0].get("question")
        case {
            "kind": "execute" | "read" | "search",
            "rawInput": {"command": list() | str() as command} as arguments,
        }:
            line = command if isinstance(command, str) else shlex.join(map(str, command))
            title = line + _describe_context(arguments, folder)
        case _:
            title = call.get("title")
    return _as_escaped_line(str(title or "a tool call"))


def _describe_context(arguments: Json, folder: str) -> str:
    """Returns what else changes a command's effect: another folder, variables, no sandbox."""
    places = (arguments.get(name) for name in _FOLDER_ARGUMENTS)
    parts = [f"in {place}" for place in places if place not in (None, "", ".", folder)]
    if isinstance(env := arguments.get("env"), dict) and env:
        parts.append("with " + " ".join(f"{k}={shlex.quote(str(v))}" for k, v in env.items()))
    elif env:
        parts.append(f"with {orjson.dumps(env).decode()}")
    if arguments.get("leavesSandbox") is True:
        parts.append("may leave the sandbox")
    return "".join(f" [{part}]" for part in parts)


def _as_escaped_line(text: str) -> str:
    """Returns text as one line, with control codes spelt out and any cut announced.

    Removing an escape sequence would hide what lies inside it, which a shell would still run.
    """
    line = re.sub(r"[ \t]+", " ", text.strip().replace("\n", " ⏎ "))
    if (hidden := len(line) - HEAD_CHARACTERS - TAIL_CHARACTERS) > 100:
        head, tail = line[:HEAD_CHARACTERS], line[-TAIL_CHARACTERS:]
        line = f"{head} [… {hidden:,} characters not shown …] {tail}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
