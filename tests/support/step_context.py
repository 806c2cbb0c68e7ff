"""What the rules are given in tests that run no hub."""

import itertools
import os
from dataclasses import replace

from acpmuxd.config import ConfigFile
from acpmuxd.core.access.call_paths import FileSystem
from acpmuxd.core.access.redact import OwnSecrets
from acpmuxd.core.limits.counters import Usage
from acpmuxd.core.limits.host import Host
from acpmuxd.core.step import StepContext

DAY_MS = 86_400_000
LIMITS = replace(ConfigFile().limits, max_starting_agents=4)
FILES = FileSystem(os.path.realpath, ("/state/acpmux", "/config/acpmux/config.toml"))
SECRETS = OwnSecrets("the-chats-token", frozenset({("Authorization", "Bearer hush")}))


def step_context(auto_digest_at=20, host=None, **limits):
    """Returns a context in which nobody looks or waits."""
    ids = (f"id{number}" for number in itertools.count())

    def no(*_):
        return False

    return StepContext(
        *(lambda: next(ids), auto_digest_at, 600, no, no, no, lambda: SECRETS, FILES),
        host=host or Host(),
        limits=replace(LIMITS, **limits),
        credentials=lambda _: "key",
        find_chat=lambda _: None,
        descendants=lambda _: [],
        message_chunks=lambda *_: ([], False),
        ancestors=lambda _: [],
        usage_today=lambda: ((0, DAY_MS), Usage()),
    )
