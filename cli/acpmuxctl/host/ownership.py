"""Who may change the units, and for which hub."""

import os

from acpmuxctl.connection import inside_chat
from acpmuxctl.failure import Failure


def require_person_and_default_home() -> None:
    """The hub is not asked: the units may be what keeps it from answering."""
    if inside_chat():
        raise Failure(
            "caller.not_allowed",
            "an agent may not change the hub's units",
            "Ask the person to run it from their own terminal.",
        )
    for name in ("ACPMUX_HOME", "ACPMUX_SOCKET"):
        if os.environ.get(name):
            raise Failure(
                "host.other_home",
                f"the units serve the default hub only, and {name} names another",
                f"Run `unset {name}` first. That other hub needs no units.",
            )
