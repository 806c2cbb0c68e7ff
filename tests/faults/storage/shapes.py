"""The dataclasses that are stored as JSON, boiled down to what a reader of old state relies on."""

import json
import re

from pydantic import TypeAdapter

from acpmuxd.agents.acp.translator import AcpTranslator
from acpmuxd.agents.claude.translator import ClaudeTranslator
from acpmuxd.core.chat import Chat
from acpmuxd.core.queue.prompts import Prompt
from acpmuxd.store.chats import Secrets

STORED = (Chat, Prompt, Secrets, AcpTranslator.state_type, ClaudeTranslator.state_type)

RENAMED_CLASSES = {
    "Ask": "PermissionRequest",
    "Bracket": "BackgroundTurn",
    "Trouble": "FailureStreak",
    "Verdict": "GateDecision",
}
"""A class's name is not stored."""
MIGRATED_CHAT_FIELDS = {
    "asks": "requests",
    "bracket": "background_turn",
    "trouble": "failure_streak",
    "verdicts": "gate_decisions",
}


def migrated(shapes_text):
    """A released version's shapes, under today's names."""

    def renamed(text, names):
        return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)

    old = json.loads(renamed(shapes_text, RENAMED_CLASSES))
    return old | {"Chat": json.loads(renamed(json.dumps(old["Chat"]), MIGRATED_CHAT_FIELDS))}


def _accepted(schema, path):
    """Each kind of value that fits, such as `policy = 'ask'` or `carried[]: string`."""
    if "$ref" in schema:
        yield f"{path}: {schema['$ref'].rpartition('/')[2]}"
    elif "enum" in schema or "const" in schema:
        yield from (f"{path} = {value!r}" for value in schema.get("enum") or [schema["const"]])
    elif "type" in schema:
        yield f"{path}: {schema['type']}"
    for choice in schema.get("anyOf", ()):
        yield from _accepted(choice, path)
    for index, item in enumerate(schema.get("prefixItems", ())):
        yield from _accepted(item, f"{path}[{index}]")
    for key, suffix in {
        "items": "[]",
        "additionalProperties": "{}",
        "propertyNames": "{key}",
    }.items():
        if isinstance(schema.get(key), dict):
            yield from _accepted(schema[key], path + suffix)


def shapes():
    """By class: the values that its fields accept, and the fields that have no default."""
    classes = TypeAdapter(tuple[STORED]).json_schema()["$defs"]
    return {
        name: {
            "accepts": sorted(
                fact
                for field, schema in described["properties"].items()
                for fact in _accepted(schema, field)
            ),
            "fields": sorted(described["properties"]),
            "requires": described.get("required", []),
        }
        for name, described in classes.items()
    }
