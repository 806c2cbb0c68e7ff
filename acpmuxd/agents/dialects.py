"""Choosing a translator, and keeping its state between hubs."""

from functools import cache
from typing import Any

import orjson
from pydantic import TypeAdapter

from acpmuxd.agents.acp import launch as acp_launch
from acpmuxd.agents.acp.translator import AcpTranslator
from acpmuxd.agents.claude.launch import command_line as claude_launch
from acpmuxd.agents.claude.translator import ClaudeTranslator
from acpmuxd.agents.harnesses import Harness, Kind
from acpmuxd.agents.translator import Launch, Setup, Translator


def _translator_type(kind: Kind) -> type[Translator[Any]]:
    return ClaudeTranslator if kind == "claude" else AcpTranslator


@cache
def _state_reader(kind: Kind) -> TypeAdapter[Any]:
    return TypeAdapter(_translator_type(kind).state_type)


def open_translator(kind: Kind, setup: Setup, saved: bytes | None) -> Translator[Any]:
    """With `saved`, it goes on where that one stopped; without, call `begin` next."""
    state = _state_reader(kind).validate_python(orjson.loads(saved) if saved else {})
    return _translator_type(kind)(setup, state)


def save(translator: Translator[Any]) -> bytes:
    return orjson.dumps(translator.state)


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    """Raises a Refusal if the agent cannot be started so that it asks."""
    plan = claude_launch.launch if harness.kind == "claude" else acp_launch.launch
    return plan(harness, setup, env)


def keep_context(harness: Harness, setup: Setup, env: dict[str, str]) -> None:
    """Guards a sleeping agent's context against that agent's own clean-up. May raise OSError."""
    if harness.kind == "claude":
        claude_launch.keep_context(setup, env)
