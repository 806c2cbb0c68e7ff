"""The policy rules that make Gemini CLI ask.

Gemini takes the matching rule of the highest priority, and of equal rules the one that it read
first. A rule that outranked every allow rule would outrank the deny rules too. So each allow rule
is shadowed by a copy that asks, with the same priority and read earlier.
"""

import json
import re
import tomllib
from pathlib import Path

from acpmuxd.agents.gemini.settings import Settings
from acpmuxd.agents.trust import read_regular_file
from acpmuxd.common.errors import Refusal
from acpmuxd.common.json_access import list_at, objects_at
from acpmuxd.common.types import Json

SHELL = "run_shell_command"
READ_TOOLS = ["read_file", "read_many_files", "grep_search"]

# Patterns for a call's arguments, which Gemini matches as JSON with a NUL around each member.
ANY_CALL = "."
"""Where an ask rule has no pattern, Gemini still runs the commands that it takes for harmless."""
GIT = "git"
"""A repository's own config can make git run a program."""
NOT_HARMLESS = r"""\x00"command":[^\x00]*(?:(?:\W|\\t)-[-\w]*(?:[RL'\\]|der|fol|files0)|uniq)"""
"""What Gemini wrongly takes for harmless: a flag that follows links or reads a list of files, a
flag that quotes could disguise, and `uniq`, which writes to its second file."""

_SHELL_NAMES = (SHELL, "ShellTool")
_ALLOWED_BY_DEFAULT = ("read_file", "grep_search", "glob", "list_directory")
_MODES_THAT_ASK = ["default", "autoEdit", "plan"]
_TOOL_WITH_ARGUMENT = re.compile(r"([\w-]+)\((.*)\)")
_TRUSTED_SERVER_MESSAGE = (
    "This MCP server has `trust: true` in Gemini's settings, so Gemini would not ask about its "
    "tools. Ask the person to remove that setting, or to widen the chat's policy."
)


def ask_rule(tools: str | list[str], pattern: str) -> Json:
    """Returns a rule of the lowest priority that makes Gemini ask."""
    match = {"toolName": tools, "argsPattern": pattern, "modes": ["default", "autoEdit"]}
    return match | {"decision": "ask_user", "priority": 0}


def read_files(paths: list[Path]) -> dict[Path, list[Json]]:
    """Returns the rules of each policy file. A path may be a file, a folder or missing."""
    rules = {}
    for path in paths:
        for file in sorted(path.glob("*.toml")) if path.is_dir() else [path]:
            try:
                rules[file] = objects_at(tomllib.loads(read_regular_file(file).decode()), "rule")
            except FileNotFoundError:
                continue
            except (OSError, ValueError, RecursionError) as error:
                raise Refusal(
                    "config.invalid",
                    f"Gemini CLI's rules in {file} cannot be read: {error}",
                    "Fix or remove that file.",
                ) from None
    return rules


def runs_unasked(rule: Json) -> bool:
    """True if the rule lets Gemini do more than read without asking, in a mode that should ask."""
    tools = list_at(rule, "toolName") or [rule.get("toolName")]
    if not _asking_modes(rule) or all(tool in _ALLOWED_BY_DEFAULT for tool in tools):
        return False
    is_any_command = not _has_pattern(rule) and any(tool in ("*", *_SHELL_NAMES) for tool in tools)
    decision = rule.get("decision")
    return decision == "allow" or (decision == "ask_user" and is_any_command)


def shadows(rules: list[Json]) -> list[Json]:
    """Returns copies of `rules` that ask where those allow.

    The deny rules are copied too, so that they stay ahead of a later rule of the same priority.
    """
    copies = []
    for rule in filter(_asking_modes, rules):
        copy = rule | {"modes": _asking_modes(rule)}
        if runs_unasked(rule):
            copy["decision"] = "ask_user"
            copy |= {} if _has_pattern(rule) else {"argsPattern": ANY_CALL}
        copies.append(copy)
    return copies


def rules_from_settings(settings: Settings) -> list[Json]:
    """Returns the allow and ask rules that Gemini makes of its settings, at its priorities."""
    servers = settings.strings("mcp", "allowed", flag="--allowed-mcp-server-names")
    allowed = settings.strings("tools", "allowed", flag="--allowed-tools")
    asked = settings.strings("tools", "confirmationRequired")
    matches = {
        ("ask_user", 350): [_tool_match(entry) for entry in asked],
        ("allow", 300): [_tool_match(entry) for entry in allowed],
        ("allow", 250): [_tool_match(entry) for entry in settings.strings("tools", "core")],
        ("allow", 100): [_server_match(name) for name in servers],
    }
    return [
        match | {"decision": decision, "priority": priority}
        for (decision, priority), group in matches.items()
        for match in group
    ]


def deny_trusted_servers(settings: Settings) -> list[Json]:
    """Returns rules that deny the tools of trusted servers, which no rule can make Gemini ask."""
    denial = {"decision": "deny", "priority": 999, "denyMessage": _TRUSTED_SERVER_MESSAGE}
    return shadows([_server_match(name) | denial for name in settings.trusted_servers()])


def as_toml(rules: list[Json]) -> str:
    return "rule = [\n" + "".join(f"  {_toml_value(rule)},\n" for rule in rules) + "]\n"


def _toml_value(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{_toml_value(key)} = {_toml_value(each)}" for key, each in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml_value, value))}]"
    # JSON's scalars are TOML's, except that TOML forbids a bare DEL.
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", r"\u007f")


def _tool_match(entry: str) -> Json:
    """Parses `TOOL` or `TOOL(COMMAND PREFIX)`."""
    if "$" in entry:  # Gemini expands variables, so this could name any tool.
        return {"toolName": "*"}
    parts = _TOOL_WITH_ARGUMENT.fullmatch(entry)
    tool, prefix = parts.groups() if parts else (entry, "")
    if tool not in _SHELL_NAMES:
        return {"toolName": tool}
    return {"toolName": SHELL} | ({"commandPrefix": prefix} if prefix else {})


def _server_match(name: str) -> Json:
    return {"toolName": "*", "mcpName": "*" if "$" in name else name}


def _has_pattern(rule: Json) -> bool:
    return any(rule.get(key) for key in ("argsPattern", "commandPrefix", "commandRegex"))


def _asking_modes(rule: Json) -> list[str]:
    modes = list_at(rule, "modes") or _MODES_THAT_ASK
    return [mode for mode in modes if mode in _MODES_THAT_ASK]
