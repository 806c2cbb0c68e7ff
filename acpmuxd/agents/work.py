"""Decides which tool calls are work, as opposed to talk with the hub and other chats.

Work resets a loop's idle hops, so a call that a loop of messages needs must not count.
"""

import posixpath

from acpmuxd.core.access.shell_reads import sole_program

TOOL_SEARCHES = ("ToolSearch", "tool_search")
CLIENT = "acpmuxctl"


def is_work(name: str, *, is_own_tool: bool, shell_line: str, starts_task: bool) -> bool:
    """True unless the call is to the hub, loads tools or starts a task."""
    if is_own_tool or starts_task or name in TOOL_SEARCHES:
        return False
    return posixpath.basename(sole_program(shell_line)) != CLIENT
