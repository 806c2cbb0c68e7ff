"""The hub's way into this package: launches an agent, and opens and saves its translator."""

from functools import cache
from typing import Any

import orjson
from pydantic import TypeAdapter

from acpmuxd.agents import acp_agents
from acpmuxd.agents.acp.translator import AcpTranslator
from acpmuxd.agents.claude.launch import command_line as claude_launch
from acpmuxd.agents.claude.translator import ClaudeTranslator
from acpmuxd.agents.harnesses import Harness, Kind
from acpmuxd.agents.translator import Launch, Setup, Translator


@cache
def _state_reader(kind: Kind) -> TypeAdapter[Any]:
    translator = ClaudeTranslator if kind == "claude" else AcpTranslator
    return TypeAdapter(translator.state_type)


def open_translator(kind: Kind, setup: Setup, saved: bytes | None) -> Translator[Any]:
    """Returns a translator that goes on from the `saved` state. Without that, call `begin` next."""
    state = _state_reader(kind).validate_python(orjson.loads(saved) if saved else {})
    if kind == "claude":
        return ClaudeTranslator(setup, state)
    return AcpTranslator(setup, state, acp_agents.quirks_of)


def save(translator: Translator[Any]) -> bytes:
    return orjson.dumps(translator.state)


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    """Returns how to start the agent. Raises a Refusal if it cannot be made to ask."""
    plan = claude_launch.launch if harness.kind == "claude" else acp_agents.launch
    return plan(harness, setup, env)


def keep_context(harness: Harness, setup: Setup, env: dict[str, str]) -> None:
    """Guards a sleeping agent's context against that agent's own clean-up. May raise OSError."""
    if harness.kind == "claude":
        claude_launch.keep_context(setup, env)
