"""Choosing a translator, and keeping its state between hubs."""

from functools import cache
from typing import Any

import orjson
from pydantic import TypeAdapter

from acpmuxd.agents.harnesses import Kind
from acpmuxd.agents.translator import Setup, Translator


def _translator_type(kind: Kind) -> type[Translator[Any]]:
    # Imported on first use, so that a hub with no agent starts without either.
    if kind == "claude":
        from acpmuxd.agents.claude.translator import ClaudeTranslator

        return ClaudeTranslator
    from acpmuxd.agents.acp.translator import AcpTranslator

    return AcpTranslator


@cache
def _state_reader(kind: Kind) -> TypeAdapter[Any]:
    return TypeAdapter(_translator_type(kind).state_type)


def open_translator(kind: Kind, setup: Setup, saved: bytes | None) -> Translator[Any]:
    """With `saved`, it goes on where that one stopped; without, call `begin` next."""
    state = _state_reader(kind).validate_python(orjson.loads(saved) if saved else {})
    return _translator_type(kind)(setup, state)


def save(translator: Translator[Any]) -> bytes:
    return orjson.dumps(translator.state)


def agent_argv(kind: Kind, program: list[str], setup: Setup) -> list[str]:
    return _translator_type(kind).argv(program, setup)
