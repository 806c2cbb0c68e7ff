"""The hub's way into this package: launches an agent, and opens and saves its translator.

A translator is imported on first use, since the hub's first answer needs none; see preload.py.
"""

from functools import cache
from typing import Any

import orjson
from pydantic import TypeAdapter

from acpmuxd.agents.harnesses import Harness, Kind
from acpmuxd.agents.translator import Launch, Setup, Translator


@cache
def _adapter(state_type: type) -> TypeAdapter[Any]:
    return TypeAdapter(state_type)


def _load(state_type: type, saved: bytes | None) -> Any:
    return _adapter(state_type).validate_python(orjson.loads(saved) if saved else {})


def open_translator(kind: Kind, setup: Setup, saved: bytes | None) -> Translator[Any]:
    """Returns a translator that goes on from the `saved` state. Without that, call `begin` next."""
    if kind == "claude":
        from acpmuxd.agents.claude.translator import ClaudeTranslator

        return ClaudeTranslator(setup, _load(ClaudeTranslator.state_type, saved))
    from acpmuxd.agents.acp.translator import AcpTranslator
    from acpmuxd.agents.acp_agents import quirks_of

    return AcpTranslator(setup, _load(AcpTranslator.state_type, saved), quirks_of)


def save(translator: Translator[Any]) -> bytes:
    return orjson.dumps(translator.state)


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    """Returns how to start the agent. Raises a Refusal if it cannot be made to ask."""
    if harness.kind == "claude":
        from acpmuxd.agents.claude.launch.command_line import launch as plan
    else:
        from acpmuxd.agents.acp_agents import launch as plan
    return plan(harness, setup, env)


def keep_context(harness: Harness, setup: Setup, env: dict[str, str]) -> None:
    """Guards a sleeping agent's context against that agent's own clean-up. May raise OSError."""
    if harness.kind == "claude":
        from acpmuxd.agents.claude.launch.command_line import keep_context as keep

        keep(setup, env)
