"""What the rules are given in tests that run no hub."""

import itertools
import os

from acpmuxd.core.access.call_paths import FileSystem
from acpmuxd.core.access.redact import OwnSecrets
from acpmuxd.core.step import StepContext

FILES = FileSystem(os.path.realpath, ("/state/acpmux", "/config/acpmux/config.toml"))
SECRETS = OwnSecrets("the-chats-token", frozenset({("Authorization", "Bearer hush")}))


def step_context(auto_digest_at=20):
    """Returns a context in which nobody looks or waits."""
    ids = (f"id{number}" for number in itertools.count())

    def no(*_):
        return False

    return StepContext(lambda: next(ids), auto_digest_at, 600, no, no, no, lambda: SECRETS, FILES)
