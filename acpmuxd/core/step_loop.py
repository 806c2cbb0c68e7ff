"""The end of every step: the loop that brings a chat to rest.

The hub and the state-machine tests both run this loop. They differ only in what runs a command.
"""

from collections.abc import Callable, Collection
from typing import Literal

from acpmuxd.core import transitions
from acpmuxd.core.step import AnyCommand, Outgoing, Step
from acpmuxd.core.team import follow_up

BlockedBy = Literal["recovery", "shutdown", "stop", "agent_exit"]
"""Why the hub cannot even ask admission about a chat. None of these is shown.

recovery    The hub is still learning what happened while it was down.
shutdown    The host may be shutting down.
stop        The hub is stopping.
agent_exit  The chat's agent has exited, and its output is not yet read to the end.
"""


def admit(hub_blocked_by: Collection[BlockedBy], agent_has_exited: bool) -> BlockedBy | None:
    """Returns None if the chat may advance, or else why not."""
    return "agent_exit" if agent_has_exited else min(hub_blocked_by, default=None)


def finish_step(
    step: Step, blocked_by: BlockedBy | None, run_command: Callable[[Step, AnyCommand], None]
) -> list[Outgoing]:
    """Advances the chat and runs its commands until neither has more to do. Returns the outbox.

    `run_command` may report the agent's events to the step, and those may bring new commands.
    """
    while True:
        if blocked_by is None:
            transitions.advance(step)
        if not step.commands:
            follow_up.after_step(step)
            step.context.host.count(step.chat, step.is_active)
            return step.outbox
        while step.commands:
            run_command(step, step.commands.pop(0))
