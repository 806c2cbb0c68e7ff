"""Imports, just after start-up, what would otherwise be imported on first use.

An upgrade replaces the files under a running hub, and a module of the new version need not work
with those of the old one that are already loaded. Importing these first would delay the hub's first
answer by a quarter.
"""

import asyncio
from contextlib import suppress
from importlib import import_module

from acpmuxd import journal

DELAY_SECS = 0.5
LAST_DELAY_SECS = 60

LAZY_MODULES = (
    "acpmuxd.agents.acp.translator",
    "acpmuxd.agents.acp_agents",
    "acpmuxd.agents.claude.launch.command_line",
    "acpmuxd.agents.claude.translator",
    "acpmuxd.server.mcp.server",
    "acpmuxd.server.schema",
    "difflib",
    "encodings.utf_8_sig",
    "psutil",
    "tomllib",
    # pydantic imports these as it builds a model, which it does on that model's first use.
    "pydantic._internal._dataclasses",
    "pydantic._internal._serializers",
    "pydantic._internal._validators",
    "pydantic.dataclasses",
    "pydantic.plugin._loader",
    "pydantic.root_model",
    "pydantic.type_adapter",
)


def schedule(delay: float = DELAY_SECS) -> None:
    asyncio.get_running_loop().call_later(delay, _import_all, delay)


def _import_all(delay: float) -> None:
    try:
        for name in LAZY_MODULES:
            # A later pydantic may have renamed a private module, and then does not need it either.
            with suppress(ModuleNotFoundError):
                import_module(name)
    except (ImportError, OSError) as error:
        # It may pass, as when no descriptor is left. One that lasts must not keep the hub waking.
        if delay < LAST_DELAY_SECS:
            schedule(2 * delay)
        else:
            journal.fault("while loading its code", error)
